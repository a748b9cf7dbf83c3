#pragma once

#include <lvzoo/models/grammars/grammar_model.h>

namespace lvzoo {

// A grammar in Chomsky normal form with logits for its tables: root [S], phrase_rules [N, S S + V] for the
// nonterminals, which may branch or emit, and word_rules [P, V] for the preterminals, which only emit.
class Pcfg : public GrammarModel, public Tabular {
 public:
  Pcfg(const DataShape& data, int64_t nonterminals, int64_t preterminals);
  static ModelSpec spec();

  Grammar grammar() const override;
  std::vector<Tensor> table_logits() const override { return {root_, phrase_rules_, word_rules_}; }
  std::unique_ptr<Structure> posterior_under(const Batch& batch, const std::vector<Tensor>& log_tables) const override;

 private:
  Tensor root_, phrase_rules_, word_rules_;
};

}  // namespace lvzoo
