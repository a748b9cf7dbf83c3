// The particle filter (Gordon, Salmond and Smith 1993). Each of S particles draws z_t from a proposal, and its weight
// is multiplied by p(z_t | past) p(x_t | z_t, past) / q(z_t). When the effective sample size falls below S / 2, the
// particles are resampled systematically (Kitagawa 1996). The mean weight is an unbiased estimate of p(x).
//
// A proposal that has read later steps also guesses how well each particle will explain them. The filter then resamples
// by that guess times the weight, and divides the guess out again (Pitt and Shephard 1999).
#pragma once

#include <lvzoo/models/model.h>

namespace lvzoo {

struct Particles {
  Tensor log_weights;  // [S, B] in float64; the logarithm of their mean is the estimate
  Past past;           // after the last step of the batch
};

// Proposals come from `q` if it is Stepwise, and otherwise from the prior. What the gradient of the estimate means
// depends on the sampler:
//   pathwise  the gradient through the samples, with the choice of ancestors held (Maddison et al. 2017)
//   hard      the weighted mean over the surviving paths of grad log p(x, z) + grad log q(z | x) (Scibior and Wood
//   2021)
Particles particle_filter(const Sequential& model, const Batch& batch, const Distribution* q, int64_t particles,
                          Sampler& sampler, Random& random);

// Of a trajectory's state at each step, given the data up to that step. `q` must not look ahead.
Moments filtered_moments(const Sequential& model, const Batch& batch, const Distribution* q, int64_t particles,
                         Random& random);

// Why no particle filter can score this model, if none can.
std::optional<std::string> why_no_particles(const Model& model);
// The logarithm of an unbiased estimate of p(x), [B] in float64.
Tensor particle_estimate(const Model& model, const Batch& batch, const Distribution* q, int64_t particles,
                         Random& random);

// Ancestors [S, B], in proportion to exp(`log_weights`) [S, B], from one uniform number for each example.
Tensor systematic_ancestors(const Tensor& log_weights, const Tensor& uniform);
// values[ancestors[s, b], b], for values [S, B, ...].
Tensor descended_from(const Tensor& values, const Tensor& ancestors);

}  // namespace lvzoo
