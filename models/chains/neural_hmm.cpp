#include <lvzoo/core/embedded.h>
#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/core/machine/memory.h>
#include <lvzoo/models/chains/neural_hmm.h>

namespace lvzoo {

NeuralHmm::NeuralHmm(const DataShape& data, int64_t states, int64_t embedding, int64_t hidden)
    : ChainModel(data, 1, states),
      start_(register_parameter("start", initial_weights({states}, 0))),
      embedding_(register_parameter("embedding", initial_weights({states, embedding}, 1))) {
  require_memory(32.0 * static_cast<double>(states) * static_cast<double>(states + data.size), "the model's tables");
  transition_ = register_module("transition", std::make_shared<ResidualMlp>(embedding, hidden, states));
  emission_ =
      register_module("emission", std::make_shared<ResidualMlp>(embedding, hidden, data.size, data.frequency.log()));
}

ChainTables NeuralHmm::chain_tables() const {
  // The forward algorithm reads a row for each word, so the table is made that way up and never transposed.
  const Dense& words = emission_->output();
  const Tensor by_word =
      kernels::log_softmax_of_columns(kernels::linear(words.weight, emission_->features(embedding_), {}), words.bias);
  return {start_.log_softmax(0).unsqueeze(0), transition_->forward(embedding_).log_softmax(1).unsqueeze(0),
          by_word.t().unsqueeze(0)};
}

ModelSpec NeuralHmm::spec() {
  std::vector<Option> options = width_options();
  options.push_back(states_option(16));
  return {
      .name = "neural-hmm",
      .summary = "hidden Markov model whose tables come from state embeddings",
      .modalities = {Modality::Text},
      .options = options,
      .make =
          [](const DataShape& data, const Options& options) {
            return std::make_shared<NeuralHmm>(data, options.integer("states"), options.integer("embedding"),
                                               options.integer("hidden"));
          },
      .defaults = [](const Options&) -> Options { return {{"lr", "0.002"}, {"patience", "3"}}; },
      .script = std::string(embedded_file("models/chains/neural_hmm.torchscript")),
      .sums_out_missing = true,
      .labelled_option = "states",
  };
}

}  // namespace lvzoo
