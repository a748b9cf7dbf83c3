#pragma once

#include <lvzoo/models/gaussian/gaussian_model.h>
#include <lvzoo/models/networks/layers.h>

namespace lvzoo {

// The variational autoencoder for binary vectors (Kingma and Welling 2014): p(x | z) = Bernoulli(sigmoid(MLP(z))),
// with tanh layers listed from the data upwards.
class Vae : public GaussianModel {
 public:
  Vae(const DataShape& data, int64_t dimensions, const std::vector<int64_t>& hidden, bool learned_prior = false);
  static ModelSpec spec();

  Tensor log_likelihood(const Batch& batch, const Latents& z) const override;
  Batch decode(const Tensor& z, Random& random, const SimulationSettings& settings) const override;

 private:
  Tensor logits(const Tensor& z) const { return output_->forward(hidden_->forward(z)); }

  std::shared_ptr<HiddenLayers> hidden_;
  std::shared_ptr<Dense> output_;
};

}  // namespace lvzoo
