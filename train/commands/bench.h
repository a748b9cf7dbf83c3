#pragma once

#include <lvzoo/train/config/registry.h>

namespace lvzoo {

// Times the workloads of bench/README.md, or all of them if none is named, through the trainer and the evaluator that
// users get. Calls `emit` with {workload, per_second, unit} for each: the median of three passes, after one to warm up.
void bench(const Registry& registry, const std::vector<std::string>& workloads, const Options& given,
           const std::function<void(const Json&)>& emit);

}  // namespace lvzoo
