#pragma once

#include <lvzoo/models/gaussian/gaussian_model.h>
#include <lvzoo/models/networks/output_layer.h>

namespace lvzoo {

// The variational autoencoder (Kingma and Welling 2014): tanh layers, listed from the data upwards, lead from z to an
// OutputLayer.
class Vae : public GaussianModel {
 public:
  Vae(const DataShape& data, int64_t dimensions, const std::vector<int64_t>& hidden, bool learned_prior = false);
  static ModelSpec spec();

  Tensor log_likelihood(const Batch& batch, const Latents& z) const override;
  Batch decode(const Tensor& z, Random& random, const SimulationSettings& settings) const override;

 private:
  FisherCoordinates fisher_coordinates() const override;

  std::shared_ptr<HiddenLayers> hidden_;
  std::shared_ptr<OutputLayer> output_;
};

}  // namespace lvzoo
