#pragma once

#include <lvzoo/models/model.h>
#include <lvzoo/models/structures/tree.h>

namespace lvzoo {

// Log-probabilities of the rules of S symbols, of which the first N can branch. For each symbol, its binary rules and
// its emissions together sum to 1.
struct Grammar {
  Tensor root;      // [S]
  Tensor binary;    // [N, S, S]
  Tensor emission;  // [S, V]
};

// A model that sums out a tree of each sentence, given a latent of its own.
class CompoundGrammar {
 public:
  virtual ~CompoundGrammar() = default;
  // The scores p(x, tree | z), for z [B, D].
  virtual Tree parses(const Batch& batch, const Tensor& z) const = 0;
};

// How the neural grammars start. All symbols begin nearly alike and know nothing of the words' frequencies, so the
// first thing that tells them apart is the order of words. Given distinct symbols or a unigram, a grammar settles on
// arbitrary word classes and parses worse than chance. Small embeddings also learn quickly, and do not drown a compound
// latent.
constexpr double kSymbolEmbeddingScale = 0.085;
constexpr double kRuleGain = 0.15;

// Whether the model gives each sentence a tree, as its latent or beneath it.
inline bool is_grammar(const Model& model) {
  return model.latent().is_tree() || dynamic_cast<const CompoundGrammar*>(&model) != nullptr;
}

// What all probabilistic context-free grammars share (Lari and Young 1990): a tree's probability is the product of
// its rules. A grammar ends its own sentences, so it skips the end symbol and gives it no probability.
class GrammarModel : public Model {
 public:
  // A guide puts nonterminals over single words only if they emit.
  GrammarModel(const DataShape& data, int64_t nonterminals, int64_t preterminals, bool nonterminals_emit = true);

  virtual Grammar grammar() const = 0;

  Terms log_prior(const Batch& batch, const Latents& z) const override;
  Tensor log_likelihood(const Batch& batch, const Latents& z) const override;
  Terms log_joint_terms(const Batch& batch, const Latents& z) const override;
  // A derivation that outgrows the maximum length is drawn again.
  Simulation simulate(int64_t count, Random& random, const SimulationSettings& settings) const override;
  std::optional<std::string> why_intractable() const override { return std::nullopt; }
  std::unique_ptr<Structure> posterior(const Batch& batch) const override {
    return std::make_unique<Tree>(parses(grammar(), batch));
  }
  double footprint(int64_t length) const override;
  std::vector<Exhibit> exhibits() const override;
  std::optional<Json> tables() const override;

  // --nonterminals and --preterminals.
  static std::vector<Option> symbol_options(int64_t fewest_preterminals);

 protected:
  Tree parses(const Grammar& grammar, const Batch& batch) const;
  // Logits [..., V] with the end symbol ruled out.
  Tensor without_end(const Tensor& logits) const;

 private:
  int64_t nonterminals_;
};

}  // namespace lvzoo
