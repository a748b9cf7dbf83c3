#pragma once

#include <lvzoo/models/mixtures/mixture_model.h>

namespace lvzoo {

// Unsupervised naive Bayes (Nigam et al. 2000): given the component k, an Emission draws the example's vector, or each
// of its words or steps independently. By default that is a table, [K, V] for text and [K, D, 2] for bits. Inputs may
// enter the prior, as in latent class regression (Dayton and Macready 1988), or the emission.
class Mixture : public MixtureModel, public Tabular {
 public:
  Mixture(const DataShape& data, int64_t components, const Options& options = {});
  static ModelSpec spec();

  Tensor log_likelihood(const Batch& batch, const Latents& z) const override;
  std::unique_ptr<Structure> posterior(const Batch& batch) const override {
    return posterior_under(batch, log_tables());
  }
  std::shared_ptr<Distribution> prior_distribution() const override {
    return by_inputs_ ? nullptr : MixtureModel::prior_distribution();
  }
  double footprint(int64_t length) const override;
  std::vector<Exhibit> exhibits() const override;
  std::optional<Json> tables() const override;
  const Emission* emission() const override { return emission_.get(); }

  std::vector<Tensor> table_logits() const override;
  Emission* parametric_emission() const override { return emission_->is_table() ? nullptr : emission_.get(); }
  InputTable* input_table() const override { return by_inputs_.get(); }
  std::unique_ptr<Structure> posterior_under(const Batch& batch, const std::vector<Tensor>& log_tables) const override;
  Tensor log_joint_under(const Batch& batch, const Tensor& z, const std::vector<Tensor>& log_tables) const override;

 private:
  Tensor prior_for(const Batch& batch) const override {
    return by_inputs_ ? log_prior_under(batch, log_tables()) : prior();
  }
  Tensor log_prior_under(const Batch& batch, const std::vector<Tensor>& log_tables) const;
  // log p(x | k), [B, K], and -inf where a label rules k out.
  Tensor component_scores(const Batch& batch, const Tensor& natural) const;
  Batch emit(const Tensor& components, Random& random, const SimulationSettings& settings) const override;

  std::shared_ptr<Emission> emission_;
  std::shared_ptr<InputTable> by_inputs_;
};

}  // namespace lvzoo
