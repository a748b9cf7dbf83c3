#pragma once

#include <lvzoo/models/model.h>

namespace lvzoo {

// What S samples from q say about each example; every tensor is [B] in float64. With w = p(x, z) / q(z | x):
struct ImportanceEstimate {
  Tensor log_likelihood;     // log mean w, a lower bound in expectation that tightens as S grows
  Tensor elbo;               // mean log w
  Tensor reconstruction;     // mean log p(x | z)
  Tensor effective_samples;  // (sum w)^2 / sum w^2
};

// Uses exactly `samples` samples, in memory that does not grow with their number.
ImportanceEstimate importance_estimate(const Model& model, const Batch& batch, const Distribution& q, int64_t samples,
                                       Random& random);

// An upper bound on log p(x) less the estimate, [B], both in expectation. Putting a posterior sample z in the place of
// one of the S samples turns the lower bound into an upper one (Sobolev and Vetrov 2019). The two meet if q gives z
// its due, and lie far apart if z falls where q seldom goes.
Tensor importance_gap(const Model& model, const Batch& batch, const Distribution& q, const Latents& z,
                      const Tensor& log_likelihood, int64_t samples);

// How many samples of each example to hold at once.
int64_t samples_at_once(const Model& model, const Batch& batch);

}  // namespace lvzoo
