// What a model's posterior, exact or approximate, says about each example.
#pragma once

#include <lvzoo/models/model.h>
#include <lvzoo/models/structures/tree.h>

namespace lvzoo {

// In closed form where q has one, and otherwise from this many samples.
Moments moments(const LatentSpace& space, const Distribution& q, int64_t samples, Random& random);
Moments moments(const Structure& posterior);

// By kind of latent:
//               latent             marginals
//   Bits        [B, units]         [B, units]
//   Category    [B]                [B, K]
//   Categories  [B, V]             [B, V, K]
//   Chains      [B, L, T]          [B, L, T, K]
//   Tree        [B, 2 T - 1, 3]    [B, T, symbols]
//   Gaussian    the mean [B, D]    the scale [B, D]
//   Product     [B, units]         the mean [B, units]
//   Trajectory  the mean [B, T, D] the scale [B, T, D]
//   Proportions the mean [B, K]    the scale [B, K]
struct Inferred {
  Tensor latent;
  Tensor marginals;
};

// From the exact posterior if `q` is null. Under q, a discrete latent takes the likeliest value at each site in turn.
// An Admixture needs neither, and uses its particles.
// A trajectory whose q has not read ahead gets the particle filter's state.
Inferred infer(const Model& model, const Batch& batch, const Distribution* q, Random& random, int64_t samples = 256);
Inferred infer_exactly(const LatentSpace& space, const Structure& posterior);

// For a model that is_grammar, the scores of all trees; those of a compound grammar are at the posterior mean.
Tree parses_of(const Model& model, const Batch& batch, const Inferred& inferred);

// I(x; z) under q, with x uniform over the batch: the mean of log q(z | x) - log mean_x' q(z | x'). It cannot exceed
// the log of the batch size (Hoffman and Johnson 2016).
double mutual_information(const Distribution& q, Random& random);

// Units whose mean varies over the examples by more than 0.01 (Burda, Grosse and Salakhutdinov 2016), once the
// variance that comes from estimating those means is taken out.
int64_t active_units(const Moments& moments);

}  // namespace lvzoo
