// What a user should be told about a result.
#pragma once

#include <lvzoo/train/results/training.h>

namespace lvzoo {

std::vector<Warning> warnings(const Score& score);

// That an estimate of log p(x) may be too low by `error` nats, and what to do.
Warning unreliable_score(NllKind kind, double error, bool annealed_from_guide);

}  // namespace lvzoo
