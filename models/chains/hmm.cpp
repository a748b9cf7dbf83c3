#include <lvzoo/models/chains/hmm.h>
#include <lvzoo/models/emissions/tables.h>
#include <lvzoo/models/networks/layers.h>
#include <lvzoo/models/support/embedded.h>
#include <lvzoo/models/support/json_tensors.h>

namespace lvzoo {
namespace {

ChainTables as_one_chain(const std::vector<Tensor>& log_tables) {
  return {log_tables[0].unsqueeze(0), log_tables[1].unsqueeze(0), log_tables[2].unsqueeze(0)};
}

ImportedTables read_hmm(const Json& tables, int64_t words) {
  const Tensor start = read_log_table(tables, "start", {-1});
  const int64_t states = start.size(0);
  return {{{"states", std::to_string(states)}},
          {{"start", start},
           {"transition", read_log_table(tables, "transition", {states, states})},
           {"emission", read_log_table(tables, "emission", {states, words})}}};
}

}  // namespace

Hmm::Hmm(const DataShape& data, int64_t states) : Hmm(data, states, table_emission(data.values(), 0.5)) {}

Hmm::Hmm(const DataShape& data, int64_t states, const EmissionSpec& emission)
    : ChainModel(data, 1, states),
      start_(register_parameter("start", initial_weights({states}, 0.5))),
      transition_(register_parameter("transition", initial_weights({states, states}, 0.5))),
      emission_(register_emission(*this, emission.make(data, states))) {}

std::vector<Tensor> Hmm::table_logits() const {
  if (!emission_->is_table()) return {start_, transition_};
  return {start_, transition_, emission_->table_logits()};
}

ChainTables Hmm::chain_tables() const { return as_one_chain(log_tables()); }

std::unique_ptr<Structure> Hmm::posterior_under(const Batch& batch, const std::vector<Tensor>& log_tables) const {
  return posterior_of(as_one_chain(log_tables), batch, emission_module());
}

ModelSpec Hmm::spec() {
  return {
      .name = "hmm",
      .summary = "hidden Markov model with probability tables",
      .modalities = {Modality::Text},
      .options = {states_option(16), emission_option()},
      .make = [](const DataShape& data,
                 const Options& options) { return std::make_shared<Hmm>(data, options.integer("states")); },
      .defaults = [](const Options&) -> Options {
        return {{"lr", "0.05"}, {"guide-lr", "0.003"}, {"epochs", "30"}, {"patience", "5"}};
      },
      .read_tables = read_hmm,
      .script = std::string(embedded_file("models/chains/hmm.torchscript")),
      .make_with_emission =
          [](const DataShape& data, const Options& options, const EmissionSpec& emission) {
            return std::make_shared<Hmm>(data, options.integer("states"), emission);
          },
  };
}

}  // namespace lvzoo
