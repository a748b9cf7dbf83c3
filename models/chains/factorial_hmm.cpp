#include <lvzoo/core/embedded.h>
#include <lvzoo/core/json_tensors.h>
#include <lvzoo/models/chains/factorial_hmm.h>
#include <lvzoo/models/networks/layers.h>

namespace lvzoo {
namespace {

ImportedTables read_factorial_hmm(const Json& tables, int64_t words) {
  const Tensor start = read_log_table(tables, "start", {-1, -1});
  const int64_t chains = start.size(0);
  const int64_t states = start.size(1);
  return {{{"chains", std::to_string(chains)}, {"states", std::to_string(states)}},
          {{"start", start},
           {"transition", read_log_table(tables, "transition", {chains, states, states})},
           {"emission", read_table(tables, "emission_logits", {chains, states, words})}}};
}

}  // namespace

FactorialHmm::FactorialHmm(const DataShape& data, int64_t chains, int64_t states)
    : ChainModel(data, chains, states),
      start_(register_parameter("start", initial_weights({chains, states}, 0.5))),
      transition_(register_parameter("transition", initial_weights({chains, states, states}, 0.5))),
      emission_(register_parameter(
          "emission", initial_weights({chains, states, data.size}, 0.3) + data.frequency.log() / chains)) {}

ChainTables FactorialHmm::chain_tables() const {
  return {start_.log_softmax(1), transition_.log_softmax(2),
          emission_.size(0) == 1 ? emission_.log_softmax(2) : emission_};
}

std::optional<Json> FactorialHmm::tables() const {
  return Json{{"start", probabilities_json(start_)},
              {"transition", probabilities_json(transition_)},
              {"emission_logits", to_json(emission_)}};
}

ModelSpec FactorialHmm::spec() {
  return {
      .name = "factorial-hmm",
      .summary = "several Markov chains that emit each word together",
      .modalities = {Modality::Text},
      .options = {Option::integer("chains", 2, 1, "number of chains"), states_option(10)},
      .make =
          [](const DataShape& data, const Options& options) {
            return std::make_shared<FactorialHmm>(data, options.integer("chains"), options.integer("states"));
          },
      .defaults = [](const Options&) -> Options { return {{"lr", "0.03"}, {"guide-lr", "0.003"}, {"patience", "3"}}; },
      .read_tables = read_factorial_hmm,
      .script = std::string(embedded_file("models/chains/factorial_hmm.torchscript")),
  };
}

}  // namespace lvzoo
