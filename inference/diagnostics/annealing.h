// Annealed importance sampling (Neal 2001) along p(z) p(x | z)^b, from the prior at b = 0 to the posterior at b = 1.
// It uses no guide, so it favours no strategy. Discrete latents move by Gibbs sweeps, and continuous ones by
// Hamiltonian Monte Carlo.
#pragma once

#include <lvzoo/models/model.h>

namespace lvzoo {

struct AnnealingSettings {
  int64_t steps = 500;
  int64_t chains = 16;
};

// An estimate [B] of log p(x) that is a lower bound in expectation.
Tensor annealed_estimate(const Model& model, const Batch& batch, const AnnealingSettings& settings, Random& random);

// The same path backwards from the latents that generated simulated data, which are exact posterior samples: an upper
// bound in expectation (Grosse, Ghahramani and Adams 2015).
Tensor reverse_annealed_estimate(const Model& model, const Simulation& simulation, const AnnealingSettings& settings,
                                 Random& random);

}  // namespace lvzoo
