// One start of a closed-form strategy, fitted in memory, with no validation and no records.
#pragma once

#include <lvzoo/train/fit/search/search_data.h>

namespace lvzoo {

class Start {
 public:
  // The first start has the weights that the trainer would draw. `data` must outlive it.
  Start(const Setup& setup, const Splits& splits, const FixedBatches& data, int64_t index);
  // Goes on from the weights of `earlier`, on other data.
  Start(const Start& earlier, const FixedBatches& data);

  void take_pass();
  int64_t passes() const { return std::ssize(objectives_); }
  bool converged() const { return converged_; }
  // The strategy's objective for all the data, from before the last update; -inf if the start failed.
  double objective() const;
  // What the last update but one gained, in the same units.
  double last_gain() const;
  // Whether it failed, has_collapsed, or has_spurious_class.
  bool degenerate() const;
  double log_likelihood() const;

  const Run& run() const { return run_; }
  const NamedTensors& initial_weights() const { return initial_weights_; }

 private:
  bool failed() const;

  const FixedBatches* data_;
  Run run_;
  NamedTensors initial_weights_;
  std::vector<double> objectives_;  // for an example
  int64_t steps_ = 0;
  bool converged_ = false;
  mutable std::optional<bool> degenerate_;  // as of the last pass
};

}  // namespace lvzoo
