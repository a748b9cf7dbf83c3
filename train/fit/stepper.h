#pragma once

#include <lvzoo/core/optimizers/optimizer.h>
#include <lvzoo/train/fit/mpi/cluster.h>
#include <lvzoo/train/fit/remedies.h>
#include <lvzoo/train/run/run.h>

namespace lvzoo {

// Turns one batch into one update of a run: the strategy's objective, its sum over the ranks, and the optimizers.
class Stepper {
 public:
  Stepper(const Run& run, const Cluster& cluster);

  struct Position {
    int64_t index = 0;
    double kl_weight = 1;
    double rate = 1;  // the schedule's multiplier on the learning rates
    bool guide_only = false;
    double progress = 1;  // the share of the budget that is used
  };
  // Every rank passes the same batch and works on its own part. Returns the training objective, summed over
  // that part.
  Tensor step(Strategy& strategy, const Batch& batch, const Position& position, Random& random);

  const Remedies& remedies() const { return remedies_; }
  void swap_averages();
  NamedTensors state() const;
  // The part of state() that a checkpoint can do without: the model's moments, if by then it has taken no gradient
  // step.
  NamedTensors unused_state(const NamedTensors& checkpoint) const;

 private:
  struct Share {
    Batch batch;
    double weight;
  };
  struct Group {
    Optimizer* optimizer;
    double rate;
  };

  Share share_of(const Batch& batch) const;
  std::vector<Group> groups_at(const Position& position);
  void ascend(const Tensor& surrogate, const std::vector<Group>& groups);

  const Run& run_;
  Cluster cluster_;
  Remedies remedies_;
  Guide* guide_;
  double model_rate_;
  double guide_rate_;
  bool bfloat16_;
  Optimizer model_optimizer_;
  Optimizer guide_optimizer_;  // its own clipping, so that a noisy guide gradient never shrinks the model's
  Optimizer baseline_optimizer_;
};

}  // namespace lvzoo
