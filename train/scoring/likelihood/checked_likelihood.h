// No estimate of log p(x) is reported without an error bar. Each estimate is too low on average, and no upper bound can
// be had without a sample of the posterior. So the bar adds up three signs of error: what the weights promise to gain
// from more samples, what MCMC finds that they missed, and the estimate's own noise. Under --evaluator auto, importance
// sampling whose bar is too wide gives way to annealing, whose effort grows, within limits, until its own bar is
// narrow enough.
#pragma once

#include <lvzoo/train/run/observer.h>
#include <lvzoo/train/scoring/likelihood/evaluator.h>
#include <lvzoo/train/scoring/likelihood/per_example.h>

namespace lvzoo {

// The evaluator's estimates, gathered batch by batch.
struct FirstEstimates {
  Rows rows;
  PerExample log_prob, effective_samples, pareto_k, growth;  // the last from a tenth of the samples to all

  void add(const Rows& batch_rows, const Evaluator::Estimate& estimate);
};

enum class Purpose {
  Mean,                // annealing covers a sample of the examples
  EveryExample,        // annealing covers them all
  Unchecked,           // the mean as it is
  Validation,          // only a gross error calls for annealing, which is short and the same after every epoch
  AnnealedValidation,  // the same annealing whatever the error, because an earlier epoch needed it
};

struct CheckedLikelihood {
  Tensor
      log_prob;  // in the order of FirstEstimates::rows; after annealing, the examples left out gain what the rest did
  double mean = NAN;
  double mean_stderr = NAN;
  NllKind kind = NllKind::Exact;
  int64_t samples = 0;
  std::optional<int64_t> ais_steps, annealed_examples;
  std::optional<double> error;  // by how much `mean` may be too low; none if it is exact, or is a bound by request
  bool reliable = true;
  std::optional<double> pareto_k;
};

// Throws Divergence if an estimate is NaN.
CheckedLikelihood check_likelihood(const Evaluator& evaluator, const FirstEstimates& first, Purpose purpose,
                                   Observer& observer);

}  // namespace lvzoo
