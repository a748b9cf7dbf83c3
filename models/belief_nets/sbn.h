#pragma once

#include <lvzoo/models/model.h>
#include <lvzoo/models/networks/given_inputs.h>
#include <lvzoo/models/networks/layers.h>

namespace lvzoo {

// Units s [..., n] of a belief net, given the layer above:
//   P(s_i = 1) = sigmoid(bias_i + weight_i . (above - activity) + sum_{j < i} lateral_ij s_j)
// Centring the parents changes what the bias means but not the family, and nets train faster for it.
class SigmoidLayer : public torch::nn::Module {
 public:
  SigmoidLayer(int64_t above, const Tensor& initial_bias, bool autoregressive, double activity);

  // The part of the logits that comes from the bias and the layer above, which the top layer leaves undefined.
  // `shift` is what inputs add, [B, n], or undefined.
  Tensor logits_from(const Tensor& above, const Tensor& shift) const;
  Tensor logits(const Tensor& above, const Tensor& own, const Tensor& shift = {}) const;
  Tensor sample(const Tensor& above, const Tensor& shift, int64_t count, Sampler& sampler, double temperature) const;

  // The same layer written for parents that are 0 or 1.
  Tensor uncentred_bias() const { return weight.defined() ? bias - activity_ * weight.sum(1) : bias; }
  Tensor lateral() const { return lateral_.defined() ? lateral_.tril(-1) : Tensor(); }

  Tensor weight;  // [n, above]; undefined in the top layer
  Tensor bias;

 private:
  Tensor lateral_;
  double activity_;
};

// The sigmoid belief net (Neal 1992): layers of binary units, each conditioned on the layer above and, if
// autoregressive, on the earlier units of its own. layers()[0] is visible, and layers()[l + 1] holds z[l].
// Inputs enter the top layer, the visible one or both.
class Sbn : public Model, public Blockwise {
 public:
  Sbn(const DataShape& data, const std::vector<int64_t>& hidden, bool autoregressive = false, double activity = 0.5,
      const InputRoles& roles = {});
  static ModelSpec spec();

  Terms log_prior(const Batch& batch, const Latents& z) const override;
  std::shared_ptr<Distribution> prior_distribution() const override;  // of one layer with no lateral weights
  std::vector<Tensor> prior_logits(const Latents& z) const override;
  Tensor log_likelihood(const Batch& batch, const Latents& z) const override;
  Simulation simulate(int64_t count, Random& random, const SimulationSettings& settings) const override;
  int64_t shared_nodes_at_once(const Batch& batch) const override;
  std::vector<Exhibit> exhibits() const override;
  std::optional<Json> tables() const override;

  Latents resample(const Batch& batch, const Latents& z, double likelihood_power, Random& random) const override;
  std::unique_ptr<FactorizedBound> factorized_bound(const Batch& batch, bool whole_chains) const override;
  Latents resample_in_field(const Batch& batch, const Latents& z, double power, const std::vector<Tensor>& field,
                            Random& random) const override;
  double sweep_cost() const override;

  const std::vector<std::shared_ptr<SigmoidLayer>>& layers() const { return layers_; }
  // What Batch::inputs add to the logits of layers()[index], or undefined.
  Tensor shift_of(size_t index, const Tensor& inputs) const;

 private:
  bool has_inputs_on_top() const { return latent().has_inputs_on_top; }

  std::vector<std::shared_ptr<SigmoidLayer>> layers_;
  std::shared_ptr<GivenInputs> by_inputs_;
};

}  // namespace lvzoo
