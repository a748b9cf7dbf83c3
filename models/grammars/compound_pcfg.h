#pragma once

#include <lvzoo/models/gaussian/gaussian_model.h>
#include <lvzoo/models/grammars/grammar_model.h>
#include <lvzoo/models/networks/layers.h>

namespace lvzoo {

// The compound PCFG (Kim, Dyer and Rush 2019). Each sentence has a Gaussian z, and a neural grammar whose rules are
// softmax(MLP([symbol embedding; z])). p(x | z) is the inside score, so the tree is summed out.
class CompoundPcfg : public GaussianModel, public CompoundGrammar {
 public:
  struct Sizes {
    int64_t latent, nonterminals, preterminals, embedding, hidden;
  };
  CompoundPcfg(const DataShape& data, const Sizes& sizes, bool learned_prior = false);
  static ModelSpec spec();

  // For one z [D].
  Grammar grammar(const Tensor& z) const;
  Tree parses(const Batch& batch, const Tensor& z) const override { return parses_by_sample(batch, z.unsqueeze(0)); }

  Tensor log_likelihood(const Batch& batch, const Latents& z) const override;
  // A derivation that outgrows the maximum length is drawn again: with a new z in `simulate`, and the same in `decode`.
  Simulation simulate(int64_t count, Random& random, const SimulationSettings& settings) const override;
  Batch decode(const Tensor& z, Random& random, const SimulationSettings& settings) const override;

  bool exact_is_affordable() const override { return latent().units() == 1; }
  double footprint(int64_t length) const override;
  int64_t shared_nodes_at_once(const Batch& batch) const override;
  std::vector<Exhibit> exhibits() const override;

 private:
  // With the samples of z [S, B or 1, D] and the examples on one axis.
  Tree parses_by_sample(const Batch& batch, const Tensor& z) const;
  Tensor binary_rules(const Tensor& z) const;
  Tensor word_bias() const;

  Sizes sizes_;
  Tensor nonterminal_embedding_, preterminal_embedding_;
  std::shared_ptr<Dense> root_;
  std::shared_ptr<ResidualMlp> binary_, emission_;
};

}  // namespace lvzoo
