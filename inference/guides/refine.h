#pragma once

#include <lvzoo/inference/strategy.h>

namespace lvzoo {

// The ELBO of one batch as a function of each example's variational parameters.
struct LocalProblem {
  const Model& model;
  const Family& family;
  const Batch& batch;
  int64_t samples = 1;  // 0 computes the ELBO exactly
  double kl_weight = 1;

  // [B]: a sampled surrogate for q, which is pathwise for a continuous latent and otherwise leave-one-out.
  Tensor surrogate(const std::shared_ptr<Distribution>& q, Random& random) const;
  // A gradient with respect to `encoded`: exact, or that of the surrogate.
  Tensor gradient(const Tensor& encoded, Random& random) const;
  // `encoded` after this many steps of Adam, at a rate that falls linearly to zero. No gradient flows through it.
  Tensor refine(const Tensor& encoded, int64_t steps, double learning_rate, Random& random) const;
};

}  // namespace lvzoo
