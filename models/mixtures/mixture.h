#pragma once

#include <lvzoo/models/mixtures/mixture_model.h>

namespace lvzoo {

// Unsupervised naive Bayes (Nigam et al. 2000). For text, p(x | k) = prod_t softmax(emission[k])[x_t], with emission
// [K, V]. For bits, p(x | k) = prod_d softmax(emission[k, d])[x_d], with emission [K, D, 2].
class Mixture : public MixtureModel, public Tabular {
 public:
  Mixture(const DataShape& data, int64_t components);
  static ModelSpec spec();

  Tensor log_likelihood(const Batch& batch, const Latents& z) const override;
  std::unique_ptr<Structure> posterior(const Batch& batch) const override {
    return posterior_under(batch, log_tables());
  }
  double footprint(int64_t length) const override;
  std::vector<Exhibit> exhibits() const override;
  std::optional<Json> tables() const override;

  std::vector<Tensor> table_logits() const override { return {prior(), emission_}; }
  std::unique_ptr<Structure> posterior_under(const Batch& batch, const std::vector<Tensor>& log_tables) const override;

 private:
  Batch emit(const Tensor& components, Random& random, const SimulationSettings& settings) const override;
  Tensor emission_probabilities() const;

  Tensor emission_;
};

}  // namespace lvzoo
