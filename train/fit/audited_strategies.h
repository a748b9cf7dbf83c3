// The strategies of --audit-with. They see a run's batches at the run's parameters and never change those, but their
// own baselines, control variates and chains learn as if they were training. So their variances compare on one
// trajectory, as in Tucker et al. 2017.
#pragma once

#include <lvzoo/train/fit/stepper.h>
#include <lvzoo/train/results/training.h>
#include <lvzoo/train/run/splits/encoded_dataset.h>

namespace lvzoo {

// Why `other` cannot be measured at the parameters of a run of `trained`, if it cannot.
Refusal why_not_auditable(const Setup& trained, const Setup& other);

// Throws an InputError if one of the run's --audit-with is unknown or cannot follow it.
std::vector<Setup> audited_setups(const Registry& registry, const Run& run);

class AuditedStrategies {
 public:
  AuditedStrategies(const Run& trained, const std::vector<Setup>& setups, const DataShape& shape, int64_t restart);

  bool empty() const { return runs_.empty(); }
  void learn(const Batch& batch, const Stepper::Position& position, const Random& noise);
  // Those of the run's own strategy come first.
  std::vector<GradientVariances> measure(const EncodedDataset& examples, int64_t step, double progress) const;
  NamedTensors state() const;

 private:
  const Run& trained_;
  std::vector<Run> runs_;  // each shares the trained run's model and guide
  std::vector<Optimizer> optimizers_;
};

}  // namespace lvzoo
