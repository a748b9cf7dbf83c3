#pragma once

#include <lvzoo/models/grammars/grammar_model.h>
#include <lvzoo/models/networks/layers.h>

namespace lvzoo {

// A grammar whose rules are softmax(MLP(symbol embedding)) (Kim, Dyer and Rush 2019). Nonterminals branch and
// preterminals emit; the root may be either, so one-word sentences have their probability too.
class NeuralPcfg : public GrammarModel {
 public:
  NeuralPcfg(const DataShape& data, int64_t nonterminals, int64_t preterminals, int64_t embedding, int64_t hidden);
  static ModelSpec spec();

  Grammar grammar() const override;

 private:
  Tensor root_;  // logits [S]
  Tensor nonterminal_embedding_, preterminal_embedding_;
  std::shared_ptr<ResidualMlp> binary_, emission_;
};

}  // namespace lvzoo
