#pragma once

#include <lvzoo/models/model.h>

namespace lvzoo {

// What all mixtures share: p(x) = sum_k softmax(prior)_k p(x | k). The latent is a single block, so its conditional
// is the posterior itself.
class MixtureModel : public Model, public Blockwise {
 public:
  MixtureModel(const DataShape& data, int64_t components);

  Terms log_prior(const Batch& batch, const Latents& z) const override;
  std::shared_ptr<Distribution> prior_distribution() const override;
  Simulation simulate(int64_t count, Random& random, const SimulationSettings& settings) const override;

  Latents resample(const Batch& batch, const Latents& z, double likelihood_power, Random& random) const override;
  std::unique_ptr<FactorizedBound> factorized_bound(const Batch& batch, bool whole_chains) const override;

 protected:
  // One example from each of the given components [count].
  virtual Batch emit(const Tensor& components, Random& random, const SimulationSettings& settings) const = 0;

  // [K], or [B, K] where they depend on the example.
  virtual Tensor prior_for(const Batch& /*batch*/) const { return prior_; }
  const Tensor& prior() const { return prior_; }
  static Option components_option() { return Option::integer("components", 10, 1, "number of components"); }

 private:
  Tensor prior_;
};

}  // namespace lvzoo
