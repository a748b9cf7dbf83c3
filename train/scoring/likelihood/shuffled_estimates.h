// The evaluator's first estimates in a random order, so that a check of the first few is of a random sample.
#pragma once

#include <lvzoo/train/scoring/likelihood/checked_likelihood.h>

namespace lvzoo {

constexpr int64_t kFewestChecked = 8;
// Errors come from a few examples, so a smaller sample would often miss them.
constexpr int64_t kExamplesForAMean = 128;
constexpr double kShareOfTimeForChecks = 0.1;

inline double mean_of(const Tensor& values) { return values.mean().item<double>(); }

// Of gaps between two estimates, and at least 0. A check that gave no number has found no bound, which is infinity.
double mean_width(const Tensor& widths);

class ShuffledEstimates {
 public:
  ShuffledEstimates(const Evaluator& evaluator, const FirstEstimates& first, Random& random, Observer& observer);

  const Evaluator& evaluator() const { return evaluator_; }
  Observer& observer() const { return observer_; }
  int64_t size() const { return std::ssize(order_); }
  const Tensor& log_prob() const { return log_prob_; }
  // The place of each among the first estimates.
  Tensor order() const { return torch::tensor(order_); }

  // The widest error bar that a mean of this size may have.
  double tolerance(double log_prob) const;
  int64_t examples_for(double share, int64_t fewest, int64_t most) const;

  // `measure` of the examples from `begin` up to `end`, in that order. It also gets their places in the shuffle.
  Tensor measured(int64_t begin, int64_t end, int64_t chains,
                  const std::function<Tensor(const Batch&, const Tensor& places)>& measure) const;

 private:
  const Evaluator& evaluator_;
  const FirstEstimates& first_;
  Observer& observer_;
  std::vector<int64_t> order_;
  Tensor log_prob_;
};

}  // namespace lvzoo
