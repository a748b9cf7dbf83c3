#pragma once

#include <lvzoo/models/model.h>
#include <lvzoo/models/networks/given_inputs.h>
#include <lvzoo/models/networks/output_layer.h>

namespace lvzoo {

// The two benchmarks of discrete gradient estimators: an MLP leads to an OutputLayer from z, which is independent
// bits (Tucker et al. 2017; Yin and Zhou 2019) or independent categories (Jang, Gu and Poole 2017). The network reads
// bits as -1 and 1, and categories one-hot. The prior is uniform unless it is learned.
// Inputs shift the logits of the prior and the first layer of the MLP.
class DiscreteVae : public Model {
 public:
  struct Settings {
    std::vector<int64_t> hidden;  // from the data upwards
    Activation activation;
    bool learned_prior;
  };
  // `latent` is one layer of Bits, or Categories.
  DiscreteVae(const DataShape& data, const LatentSpace& latent, const Settings& settings, const InputRoles& roles = {});
  static ModelSpec bernoulli_spec();
  static ModelSpec categorical_spec();

  std::shared_ptr<Distribution> prior_distribution() const override;
  Terms log_prior(const Batch& batch, const Latents& z) const override {
    return prior_given(batch.inputs)->log_prob(z);
  }
  Tensor log_likelihood(const Batch& batch, const Latents& z) const override;
  Simulation simulate(int64_t count, Random& random, const SimulationSettings& settings) const override;

  int64_t shared_nodes_at_once(const Batch& batch) const override;

 private:
  std::shared_ptr<Distribution> prior_given(const Tensor& inputs) const;
  Tensor features(const Tensor& z, const Tensor& inputs) const;

  bool has_bits_;
  Tensor prior_logits_;  // [1, bits] or [1, V, K]
  std::shared_ptr<HiddenLayers> hidden_;
  std::shared_ptr<OutputLayer> output_;
  std::shared_ptr<GivenInputs> by_inputs_;
};

}  // namespace lvzoo
