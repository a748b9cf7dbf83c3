#include <lvzoo/core/embedded.h>
#include <lvzoo/core/log_space.h>
#include <lvzoo/models/grammars/neural_pcfg.h>

namespace lvzoo {

NeuralPcfg::NeuralPcfg(const DataShape& data, int64_t nonterminals, int64_t preterminals, int64_t embedding,
                       int64_t hidden)
    : GrammarModel(data, nonterminals, preterminals, /*nonterminals_emit=*/false) {
  const int64_t symbols = nonterminals + preterminals;
  root_ = register_parameter("root", initial_weights({symbols}, 0));
  nonterminal_embedding_ =
      register_parameter("nonterminal_embedding", initial_weights({nonterminals, embedding}, kSymbolEmbeddingScale));
  preterminal_embedding_ =
      register_parameter("preterminal_embedding", initial_weights({preterminals, embedding}, kSymbolEmbeddingScale));
  binary_ = register_module("binary",
                            std::make_shared<ResidualMlp>(embedding, hidden, symbols * symbols, Tensor(), kRuleGain));
  emission_ =
      register_module("emission", std::make_shared<ResidualMlp>(embedding, hidden, data.size, Tensor(), kRuleGain));
}

Grammar NeuralPcfg::grammar() const {
  const int64_t symbols = root_.size(0);
  const Tensor emission = without_end(emission_->forward(preterminal_embedding_)).log_softmax(1);
  return {root_.log_softmax(0), binary_->forward(nonterminal_embedding_).log_softmax(1).view({-1, symbols, symbols}),
          torch::constant_pad_nd(emission, {0, 0, nonterminal_embedding_.size(0), 0}, kLogZero)};
}

ModelSpec NeuralPcfg::spec() {
  std::vector<Option> options = width_options();
  std::ranges::copy(symbol_options(1), std::back_inserter(options));
  return {
      .name = "neural-pcfg",
      .summary = "probabilistic context-free grammar whose rules come from symbol embeddings",
      .modalities = {Modality::Text},
      .options = options,
      .make =
          [](const DataShape& data, const Options& options) {
            return std::make_shared<NeuralPcfg>(data, options.integer("nonterminals"), options.integer("preterminals"),
                                                options.integer("embedding"), options.integer("hidden"));
          },
      .defaults = [](const Options&) -> Options { return {{"lr", "0.002"}, {"patience", "2"}, {"max-length", "40"}}; },
      .emits_end = false,
      .script = std::string(embedded_file("models/grammars/neural_pcfg.torchscript")),
  };
}

}  // namespace lvzoo
