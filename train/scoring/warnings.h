// What a user should be told about a result.
#pragma once

#include <lvzoo/train/results/training.h>
#include <lvzoo/train/run/run.h>

namespace lvzoo {

std::vector<Warning> warnings(const Score& score);

// That an estimate of log p(x) may be too low by `error` nats, and what to do.
Warning unreliable_score(NllKind kind, double error, bool annealed_from_guide);

// If a component or a state has shrunk to a point.
std::optional<Warning> degenerate(const Run& run);
// What to try next, among the options that affect this run.
std::string advice_on_divergence(const Run& run);

}  // namespace lvzoo
