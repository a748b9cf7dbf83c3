#pragma once

#include <lvzoo/train/commands/commands.h>
#include <lvzoo/train/results/comparison.h>

namespace lvzoo {

// What `compare` serializes. Only the first MPI rank gets it.
std::optional<ComparisonResult> run_comparison(const Registry& registry, const Options& given, Observer& observer);

}  // namespace lvzoo
