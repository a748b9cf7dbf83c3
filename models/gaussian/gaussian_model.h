#pragma once

#include <lvzoo/models/distributions/gaussian.h>
#include <lvzoo/models/model.h>
#include <lvzoo/models/structures/quadrature.h>

namespace lvzoo {

// What all models with a continuous latent share: z ~ N(mean, diag(scale^2)), standard unless the prior is learned.
// In one or two dimensions the posterior comes from quadrature.
class GaussianModel : public Model {
 public:
  static constexpr int64_t kMostQuadratureDimensions = 2;

  GaussianModel(const DataShape& data, int64_t dimensions, bool learned_prior);

  // One example for each of the latents z [count, D].
  virtual Batch decode(const Tensor& z, Random& random, const SimulationSettings& settings) const = 0;

  Gaussian prior() const { return {prior_mean_, prior_log_scale_}; }
  std::shared_ptr<Distribution> prior_distribution() const override { return std::make_shared<Gaussian>(prior()); }
  Terms log_prior(const Batch& /*batch*/, const Latents& z) const override { return prior().log_prob(z); }
  Simulation simulate(int64_t count, Random& random, const SimulationSettings& settings) const override;
  std::optional<std::string> why_intractable() const override;
  std::unique_ptr<Structure> posterior(const Batch& batch) const override;

  // --latent and --learn-prior.
  static std::vector<Option> latent_options(int64_t dimensions);

 protected:
  // A decoder that can turn sharply gives these, so that quadrature looks closely where it does.
  virtual FisherCoordinates fisher_coordinates() const { return {}; }

 private:
  Tensor prior_mean_, prior_log_scale_;  // [1, D]
};

}  // namespace lvzoo
