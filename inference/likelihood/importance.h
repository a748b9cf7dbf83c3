#pragma once

#include <lvzoo/models/model.h>

namespace lvzoo {

// What S samples from q say about each example; in float64, and [B] unless it says otherwise. With w = p(x, z) / q(z |
// x):
struct ImportanceEstimate {
  Tensor log_likelihood;     // log mean w, a lower bound in expectation that tightens as S grows
  Tensor elbo;               // mean log w
  Tensor reconstruction;     // mean log p(x | z)
  Tensor effective_samples;  // (sum w)^2 / sum w^2
  // [S, B]. Beyond 10,000 samples, each row is the log of the mean weight of several.
  Tensor log_weights;
};

// Uses exactly `samples` samples, in memory that does not grow with their number.
ImportanceEstimate importance_estimate(const Model& model, const Batch& batch, const Distribution& q, int64_t samples,
                                       Random& random);

// What the estimate [B] would gain if z took the place of one of its S samples. It is large if z falls where q seldom
// goes. Only for an exact posterior sample z is the result an upper bound in expectation (Sobolev and Vetrov 2019).
Tensor importance_gap(const Model& model, const Batch& batch, const Distribution& q, const Latents& z,
                      const Tensor& log_likelihood, int64_t samples);

// How many samples of each example to hold at once.
int64_t samples_at_once(const Model& model, const Batch& batch);

}  // namespace lvzoo
