// Markov chain moves that follow the gradient of their target, and leave that target unchanged.
#pragma once

#include <lvzoo/models/distributions/latent_space.h>
#include <lvzoo/models/distributions/random.h>

#include <functional>

namespace lvzoo {

// The target's log-density [S, B, 1], up to a constant, at z [S, B, units].
using LogDensity = std::function<Tensor(const Tensor& z)>;

struct Moved {
  Tensor z;
  Tensor acceptance;  // [S, B, 1]: the chance that a proposal had
};

constexpr int kLeaps = 5;
// Hamiltonian Monte Carlo (Neal 2011). `step` broadcasts to z, and each trajectory scales it at random.
Moved hamiltonian_move(const Tensor& z, const LogDensity& target, const Tensor& step, Random& random);

constexpr int kLangevinProposals = 8;
// The Metropolis-adjusted discrete Langevin sampler (Zhang, Liu and Liu 2022). All variables are redrawn at once: with
// g the gradient at the present value, a change from class j to k has the odds
//   `step` * exp(min(1, (g_k - g_j) / 2)).
// `classes` is 0 for bits, and otherwise the length of each one-hot group in z. A target that has no gradient gets
// blind proposals, which are slower and as correct. For bits, a `discount` that broadcasts to z is taken off g_k - g_j.
Moved langevin_move(const Tensor& z, int64_t classes, const LogDensity& target, const Tensor& step, Random& random,
                    const Tensor& discount = {});

// By how much flipping each bit of z [1, B, units] gains less than the gradient promises, and at least 0.
Tensor flip_shortfalls(const Tensor& z, const LogDensity& target);

// Gibbs for a model that offers no conditionals: each bit or each of several categories in turn, by evaluating `target`
// [S, B, 1] at each of its values.
Latents single_site_sweep(const LatentSpace& space, Latents z, const std::function<Tensor(const Latents&)>& target,
                          Random& random);

}  // namespace lvzoo
