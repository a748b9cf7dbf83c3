#pragma once

#include <lvzoo/train/results/training.h>

namespace lvzoo {

// A warning if the run's budget ended while it was still improving.
std::optional<Warning> unconverged(const RunResult& result, const Curve& curve, Criterion criterion,
                                   bool tests_convergence = false);

}  // namespace lvzoo
