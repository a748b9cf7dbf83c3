#include <lvzoo/core/embedded.h>
#include <lvzoo/core/json_tensors.h>
#include <lvzoo/models/grammars/pcfg.h>
#include <lvzoo/models/networks/layers.h>

namespace lvzoo {
namespace {

Grammar as_grammar(const std::vector<Tensor>& log_tables) {
  const int64_t symbols = log_tables[0].size(0);
  const Tensor& phrase_rules = log_tables[1];
  return {log_tables[0], phrase_rules.narrow(1, 0, symbols * symbols).unflatten(1, {symbols, symbols}),
          torch::cat({phrase_rules.slice(1, symbols * symbols), log_tables[2]})};
}

ImportedTables read_pcfg(const Json& tables, int64_t words) {
  const Tensor root = read_log_table(tables, "root", {-1});
  const int64_t symbols = root.size(0);
  const Tensor binary = read_table(tables, "binary", {symbols, symbols, symbols}).flatten(1);
  const Tensor emission = read_table(tables, "emission", {symbols, words});
  const Tensor end = torch::zeros({symbols, 1}, emission.options());
  const Tensor rules = checked_log(torch::cat({binary, emission, end}, 1), "'binary' and 'emission' together");
  const int64_t nonterminals = (torch::arange(symbols) * binary.any(1)).max().item<int64_t>() + 1;
  return {{{"nonterminals", std::to_string(nonterminals)}, {"preterminals", std::to_string(symbols - nonterminals)}},
          {{"root", root},
           {"phrase_rules", rules.slice(0, 0, nonterminals)},
           {"word_rules", rules.slice(0, nonterminals).slice(1, symbols * symbols)}}};
}

}  // namespace

Pcfg::Pcfg(const DataShape& data, int64_t nonterminals, int64_t preterminals)
    : GrammarModel(data, nonterminals, preterminals) {
  const int64_t symbols = nonterminals + preterminals;
  const Tensor words = without_end(initial_weights({symbols, data.size}, 0.5) + data.frequency.log());
  const Tensor pairs = initial_weights({nonterminals, symbols * symbols}, 1).log_softmax(1);
  // Where there are preterminals, the words start out as their job.
  const double emitting = preterminals > 0 ? -4 : 0.5;
  root_ = register_parameter("root", initial_weights({symbols}, 0.5));
  phrase_rules_ =
      register_parameter("phrase_rules", torch::cat({pairs, words.slice(0, 0, nonterminals) + emitting}, 1));
  word_rules_ = register_parameter("word_rules", words.slice(0, nonterminals).clone());
}

Grammar Pcfg::grammar() const { return as_grammar(log_tables()); }

std::unique_ptr<Structure> Pcfg::posterior_under(const Batch& batch, const std::vector<Tensor>& log_tables) const {
  return std::make_unique<Tree>(parses(as_grammar(log_tables), batch));
}

ModelSpec Pcfg::spec() {
  return {
      .name = "pcfg",
      .summary = "probabilistic context-free grammar with probability tables",
      .modalities = {Modality::Text},
      .options = symbol_options(0),
      .make =
          [](const DataShape& data, const Options& options) {
            return std::make_shared<Pcfg>(data, options.integer("nonterminals"), options.integer("preterminals"));
          },
      .defaults = [](const Options&) -> Options { return {{"lr", "0.05"}, {"patience", "3"}, {"max-length", "40"}}; },
      .read_tables = read_pcfg,
      .emits_end = false,
      .script = std::string(embedded_file("models/grammars/pcfg.torchscript")),
  };
}

}  // namespace lvzoo
