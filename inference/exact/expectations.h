// Expectations under q without sampling: by enumeration, dynamic programming, or a grid over Gaussian noise.
#pragma once

#include <lvzoo/inference/strategy.h>

namespace lvzoo {

// Builds q from `leaves`, the tensors that need gradients. Large enumerations call it again in the backward pass.
struct GuideGraph {
  std::function<std::shared_ptr<Distribution>()> build;
  std::vector<Tensor> leaves;

  static GuideGraph of(const Guide& guide, const Batch& batch);
};

// Whether exact_elbo can sum over this q. Over chains it needs a MarkovChain, and over trees a TreeDistribution.
bool has_exact_elbo(const LatentSpace& space, const Distribution& q);

// E_q[log p(x | z) + kl_weight (log p(z) - log q(z))], [B], for a model that has an exact posterior.
Tensor exact_elbo(const Model& model, const Batch& batch, const GuideGraph& q, double kl_weight = 1);

// Whether exact_target can compute this.
bool is_affordable(const Target& target, const Model& model);

// The target's value, [B], with its true gradient. Memory grows with the batch, so pass few examples.
Tensor exact_target(const Target& target, const Model& model, const Guide* guide, const Batch& batch);

}  // namespace lvzoo
