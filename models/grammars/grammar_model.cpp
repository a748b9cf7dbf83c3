#include <lvzoo/models/distributions/log_space.h>
#include <lvzoo/models/grammars/grammar_model.h>
#include <lvzoo/models/support/error.h>
#include <lvzoo/models/support/json_tensors.h>
#include <lvzoo/models/support/memory.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

// Draws trees from the top down, on the CPU.
class Derivation {
 public:
  Derivation(const Grammar& grammar, Random& random, const SimulationSettings& settings)
      : symbols_(grammar.root.size(0)), max_words_(settings.max_length), random_(random) {
    const Tensor emission = grammar.emission.to(torch::kCPU, torch::kDouble);
    const Tensor mass = emission.exp().sum(1, /*keepdim=*/true);
    const Tensor words = settings.temperature == 0
                             ? indicators(emission.argmax(1), emission.size(1), emission.options())
                             : (emission / settings.temperature).softmax(1).nan_to_num();
    const Tensor binary = grammar.binary.to(torch::kCPU, torch::kDouble).exp().flatten(1);
    rules_ =
        torch::cat({torch::constant_pad_nd(binary, {0, 0, 0, symbols_ - binary.size(0)}), words * mass}, 1).cumsum(1);
    root_ = grammar.root.to(torch::kCPU, torch::kDouble).exp().cumsum(0).unsqueeze(0);
  }

  void draw() {
    constexpr int kAttempts = 1000;
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      words.clear();
      spans.clear();
      if (expand(choose(root_, 0), 0)) return;
    }
    throw InputError(
        fmt::format("the grammar gave no sentence of at most {} words in {} tries", max_words_, kAttempts));
  }

  std::vector<int64_t> words;
  std::vector<int64_t> spans;

 private:
  int64_t choose(const Tensor& cumulative, int64_t row) {
    const double* first = cumulative.data_ptr<double>() + row * cumulative.size(1);
    const double* last = first + cumulative.size(1) - 1;
    return std::upper_bound(first, last, random_.unit() * *last) - first;
  }

  // `waiting` counts the symbols to the right, each of which will yield at least one word.
  bool expand(int64_t symbol, int64_t waiting) {
    if (std::ssize(words) + waiting >= max_words_) return false;
    const size_t span = spans.size();
    spans.insert(spans.end(), {std::ssize(words), 0, symbol});
    const int64_t rule = choose(rules_, symbol);
    if (rule >= symbols_ * symbols_) {
      words.push_back(rule - symbols_ * symbols_);
    } else if (!expand(rule / symbols_, waiting + 1) || !expand(rule % symbols_, waiting)) {
      return false;
    }
    spans[span + 1] = std::ssize(words);
    return true;
  }

  int64_t symbols_;
  int64_t max_words_;
  Random& random_;
  Tensor root_;
  Tensor rules_;  // cumulative, [S, S * S + V]
};

}  // namespace

GrammarModel::GrammarModel(const DataShape& data, int64_t nonterminals, int64_t preterminals)
    : Model(data, {LatentKind::Tree, {nonterminals + preterminals}}), nonterminals_(nonterminals) {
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

Simulation GrammarModel::simulate(int64_t count, Random& random, const SimulationSettings& settings) const {
  const torch::NoGradGuard no_gradient;
  Derivation derivation(grammar(), random,
                        {std::max<int64_t>(1, settings.max_length - (data().end ? 1 : 0)), settings.temperature});
  std::vector<Tensor> sentences;
  std::vector<Tensor> trees;
  std::vector<int64_t> lengths;
  for (int64_t i = 0; i < count; ++i) {
    derivation.draw();
    if (data().end) derivation.words.push_back(*data().end);
    sentences.push_back(torch::tensor(derivation.words));
    trees.push_back(torch::tensor(derivation.spans).view({-1, 3}));
    lengths.push_back(std::ssize(derivation.words));
  }
  const torch::Device device = tensor_options().device();
  return {Batch::text(torch::pad_sequence(sentences, /*batch_first=*/true).to(device), torch::tensor(lengths)),
          {torch::pad_sequence(trees, /*batch_first=*/true, -1).unsqueeze(0).to(device)}};
}

double GrammarModel::footprint(int64_t length) const {
  const auto words = static_cast<double>(length);
  const auto branching = static_cast<double>(nonterminals_);
  return branching * words * (2 * words * words + 6 * words * branching + 16 * static_cast<double>(latent().units()));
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
