// The ability that opens a model to the particle filter: it can start, step and weigh.
//
//   p(x, z) = prod_t p(z_t | past_t) p(x_t | z_t, past_t),   past_t+1 = remember(past_t, z_t, x_t)
//
// This is a Feynman-Kac model (Chopin and Papaspiliopoulos 2020). One step's z_t is [S, B, D] in a trajectory, and
// [S, B, L, K] in chains. Callers ignore whatever is said of the padding, but it must be finite.
#pragma once

#include <lvzoo/models/batch.h>
#include <lvzoo/models/distributions/distribution.h>
#include <lvzoo/models/distributions/latent_space.h>

namespace lvzoo {

// What each particle carries from its earlier steps; every tensor is [S, B, ...].
using Past = std::vector<Tensor>;

// A model over the steps of one batch. It must not outlive the model.
class Unrolled {
 public:
  virtual ~Unrolled() = default;
  virtual Past start(int64_t particles) const = 0;
  // p(z_t | past), with parameters for every particle of every example.
  virtual std::shared_ptr<Distribution> step(int64_t t, const Past& past) const = 0;
  // log p(x_t | z_t, past), [S, B].
  virtual Tensor weigh(int64_t t, const Past& past, const Tensor& z) const = 0;
  virtual Past remember(int64_t /*t*/, const Past& /*past*/, const Tensor& z) const { return {z}; }
};

class Sequential {
 public:
  virtual ~Sequential() = default;
  virtual std::unique_ptr<Unrolled> unrolled(const Batch& batch) const = 0;
};

// A q that can be drawn a step at a time, and so can propose for a particle filter.
class Stepwise {
 public:
  virtual ~Stepwise() = default;
  // q(z_t | z_<t, x), given the model's own step. `previous` is z_t-1, and undefined at first.
  virtual std::shared_ptr<Distribution> proposal(int64_t t, const Distribution& prior, const Tensor& previous,
                                                 bool pathwise) const = 0;
  // Whether it has a log_lookahead: a guess at log p(x_t..T | past), [S, B], up to a constant for each example.
  virtual bool looks_ahead() const { return false; }
  virtual Tensor log_lookahead(int64_t /*t*/, const Distribution& /*prior*/) const { return {}; }
};

// log p(x | z) and log p(z), each [S, B], by taking the steps in turn.
Terms stepwise_log_joint(const Unrolled& model, const LatentSpace& latent, const Batch& batch, const Tensor& z);

}  // namespace lvzoo
