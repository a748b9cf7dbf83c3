// Annealed importance sampling (Neal 2001) along start(z)^(1 - b) p(x, z)^b, from b = 0 to the posterior at b = 1.
// Discrete latents move by Gibbs sweeps or, where those would be dear, by discrete Langevin proposals. Continuous ones
// move by Hamiltonian Monte Carlo.
#pragma once

#include <lvzoo/models/model.h>

namespace lvzoo {

struct AnnealingSettings {
  int64_t steps = 500;
  int64_t chains = 16;
  std::function<void()> after_step;  // may be empty
};

// Roughly how many evaluations of log p(x, z) one move costs, or nothing if this model's latent cannot be moved.
std::optional<double> move_cost(const Model& model);
// How many moves take a sample of a poor q far enough towards the posterior to show that it is poor.
int64_t moves_to_settle(const Model& model);

// An estimate [B] of log p(x) that is a lower bound in expectation. It starts from the prior or, given a q over bits,
// categories or a Gaussian latent, from independent variables with q's moments. The closer q is, the fewer steps it
// needs.
Tensor annealed_estimate(const Model& model, const Batch& batch, const AnnealingSettings& settings, Random& random,
                         const Distribution* q = nullptr);

// The path from the prior backwards, from the latents that generated simulated data. Those are exact posterior
// samples, so this is an upper bound in expectation (Grosse, Ghahramani and Adams 2015).
Tensor reverse_annealed_estimate(const Model& model, const Simulation& simulation, const AnnealingSettings& settings,
                                 Random& random);

// Both directions on real data, each [B]. The way back starts from a sample that the way there produced, and not from
// an exact one, so `upper` cannot know of a mode that no chain reached.
struct Sandwich {
  Tensor lower, upper;
};
Sandwich annealed_sandwich(const Model& model, const Batch& batch, const AnnealingSettings& settings, Random& random,
                           const Distribution* q = nullptr);

// One sample from q for each example, after this many moves that leave the posterior unchanged.
Latents moved_towards_posterior(const Model& model, const Batch& batch, const Distribution& q, int64_t moves,
                                Random& random);

}  // namespace lvzoo
