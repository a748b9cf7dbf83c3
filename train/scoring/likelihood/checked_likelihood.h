// No estimate of log p(x) is reported unchecked. Each is a lower bound in expectation, and on a sample of the examples
// is held against what would be an upper one if MCMC had reached the posterior. So a mode that neither the guide nor
// any chain finds goes unnoticed. Under --evaluator auto, importance sampling that fails gives way to annealing.
#pragma once

#include <lvzoo/train/run/observer.h>
#include <lvzoo/train/scoring/evaluator.h>
#include <lvzoo/train/scoring/per_example.h>

namespace lvzoo {

// The evaluator's estimates, gathered batch by batch.
struct FirstEstimates {
  Rows rows;
  PerExample log_prob, effective_samples;

  void add(const Rows& batch_rows, const Evaluator::Estimate& estimate);
};

enum class Purpose {
  Mean,                // annealing may stop once the examples so far settle the mean
  EveryExample,        // annealing covers them all
  Validation,          // only a gross error calls for annealing, which is short and the same after every epoch
  AnnealedValidation,  // the same annealing whatever the error, because an earlier epoch needed it
};

struct CheckedLikelihood {
  Tensor log_prob;  // in the order of FirstEstimates::rows; annealed for the examples that were
  double mean = NAN;
  double mean_stderr = NAN;
  NllKind kind = NllKind::Exact;
  int64_t samples = 0;
  std::optional<int64_t> ais_steps, annealed_examples;
  std::optional<double> error;  // by how much `mean` may be too low; none if it is exact, or is a bound by request
  bool reliable = true;
};

// Throws Divergence if an estimate is NaN.
CheckedLikelihood check_likelihood(const Evaluator& evaluator, const FirstEstimates& first, Purpose purpose,
                                   Observer& observer);

}  // namespace lvzoo
