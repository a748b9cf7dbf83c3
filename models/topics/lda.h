#pragma once

#include <lvzoo/models/model.h>

namespace lvzoo {

// Latent Dirichlet allocation (Blei, Ng and Jordan 2003), for documents of a given length:
//
//   theta ~ Dirichlet(concentration),   each word ~ sum_k theta_k softmax(emission[k])
//
// The latent is z = log theta, with the words' topics summed out. As a Tabular model it gives the mean-field bound in
// place of log p(x). Its score is the left-to-right estimate of Wallach et al. (2009), as a particle filter with
// resampling, which makes it unbiased (Scott and Baldridge 2013).
class Lda : public Model, public Tabular, public Admixture {
 public:
  // With no `concentration`, each topic learns its own.
  Lda(const DataShape& data, int64_t topics, std::optional<double> concentration);
  static ModelSpec spec();

  std::shared_ptr<Distribution> prior_distribution() const override;
  Terms log_prior(const Batch& batch, const Latents& z) const override;
  Tensor log_likelihood(const Batch& batch, const Latents& z) const override;
  Simulation simulate(int64_t count, Random& random, const SimulationSettings& settings) const override;
  std::optional<std::string> why_intractable() const override;
  bool is_scored_by_guide() const override { return false; }
  double footprint(int64_t length) const override;
  std::vector<Exhibit> exhibits() const override;
  std::optional<Json> tables() const override;

  std::vector<Tensor> table_logits() const override { return {emission_}; }
  ExponentialFamily* parametric_part() const override { return prior_.get(); }
  std::unique_ptr<Structure> posterior_under(const Batch& batch, const std::vector<Tensor>& log_tables) const override;

  Tensor topic_logits() const override { return emission_; }
  Tensor log_concentration() const override { return log_concentration_; }
  bool learns_concentration() const override { return prior_ != nullptr; }
  Filtered filter(const Batch& batch, int64_t particles, Random& random) const override;

 private:
  Tensor emission_, log_concentration_;
  std::unique_ptr<ExponentialFamily> prior_;  // null if the concentration is fixed
};

}  // namespace lvzoo
