#pragma once

#include <lvzoo/train/results/score.h>
#include <lvzoo/train/run/run.h>
#include <lvzoo/train/scoring/likelihood/per_example.h>

namespace lvzoo {

// The ELBO of the guide, and of the best q of its family for each example (Cremer, Li and Duvenaud 2018).
class GapMeter {
 public:
  // The run must have a guide.
  explicit GapMeter(Run run) : run_(std::move(run)) {}

  void add(const Batch& batch, Random& random);
  // `score` must have its nll already.
  void add_to(Score& score) const;

 private:
  Run run_;
  PerExample amortized_, refined_;
  PerExample log_prob_;  // exact, or by importance sampling from the refined q
};

}  // namespace lvzoo
