#include <lvzoo/core/json_tensors.h>
#include <lvzoo/core/log_space.h>
#include <lvzoo/core/machine/memory.h>
#include <lvzoo/models/grammars/derivations.h>
#include <lvzoo/models/grammars/grammar_model.h>

namespace lvzoo {

GrammarModel::GrammarModel(const DataShape& data, int64_t nonterminals, int64_t preterminals, bool nonterminals_emit)
    : Model(data, {.kind = LatentKind::Tree,
                   .sizes = {nonterminals + preterminals},
                   .trees = {nonterminals, nonterminals_emit ? 0 : nonterminals, data.end ? 1 : 0}}),
      nonterminals_(nonterminals) {
  require_memory(48 * static_cast<double>(nonterminals) * std::pow(nonterminals + preterminals, 2),
                 "the grammar's rules");
}

Tree GrammarModel::parses(const Grammar& grammar, const Batch& batch) const {
  const int64_t ends = data().end ? 1 : 0;
  const Tensor words = batch.x.narrow(1, 0, batch.x.size(1) - ends);
  return {grammar.root, grammar.binary, torch::embedding(grammar.emission.t(), words), batch.lengths - ends};
}

Tensor GrammarModel::without_end(const Tensor& logits) const {
  return logits.masked_fill(torch::arange(data().size, logits.device()) == data().end.value_or(-1), kLogZero);
}

Terms GrammarModel::log_prior(const Batch& batch, const Latents& z) const {
  return {parses(grammar(), batch).score_branches(z.front())};
}

Tensor GrammarModel::log_likelihood(const Batch& batch, const Latents& z) const {
  return parses(grammar(), batch).score_leaves(z.front());
}

Terms GrammarModel::log_joint_terms(const Batch& batch, const Latents& z) const {
  const Tree tree = parses(grammar(), batch);
  return {tree.score_leaves(z.front()), tree.score_branches(z.front())};
}

Simulation GrammarModel::simulate(int64_t count, Random& random, const SimulationSettings& settings) const {
  const torch::NoGradGuard no_gradient;
  const CumulativeRules rules(grammar(), settings.temperature);
  Derivations drawn(data(), random, settings.max_length);
  while (drawn.size() < count) drawn.attempt(rules);
  const torch::Device device = tensor_options().device();
  return {drawn.batch(device), {drawn.trees(device).unsqueeze(0)}};
}

double GrammarModel::footprint(int64_t length) const {
  return Tree::footprint(length, nonterminals_, latent().units());
}

std::vector<Exhibit> GrammarModel::exhibits() const {
  const int64_t first = nonterminals_ < latent().units() ? nonterminals_ : 0;
  return {{Exhibit::Kind::Probabilities, "Words by symbol", grammar().emission.slice(0, first).exp(), "symbol", first}};
}

std::optional<Json> GrammarModel::tables() const {
  const Grammar rules = grammar();
  const int64_t symbols = latent().units();
  const Tensor words = torch::arange(data().size, rules.root.device()) != data().end.value_or(-1);
  const Tensor emission = rules.emission.t().index({words}).t().to(torch::kDouble).exp();
  const Tensor binary =
      torch::constant_pad_nd(rules.binary.to(torch::kDouble).exp(), {0, 0, 0, 0, 0, symbols - nonterminals_});
  const Tensor mass = binary.sum({1, 2}) + emission.sum(1);
  return Json{{"model", "pcfg"},
              {"root", probabilities_json(rules.root)},
              {"binary", to_json(binary / mass.view({-1, 1, 1}))},
              {"emission", to_json(emission / mass.unsqueeze(1))}};
}

std::vector<Option> GrammarModel::symbol_options(int64_t fewest_preterminals) {
  return {Option::integer("nonterminals", 10, 1, "symbols that branch"),
          Option::integer("preterminals", 20, fewest_preterminals, "symbols that only emit words")};
}

}  // namespace lvzoo
