#include <lvzoo/core/embedded.h>
#include <lvzoo/core/json_tensors.h>
#include <lvzoo/core/log_space.h>
#include <lvzoo/core/option_sets.h>
#include <lvzoo/models/chains/hmm.h>
#include <lvzoo/models/emissions/tables.h>
#include <lvzoo/models/networks/layers.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

ChainTables as_one_chain(const std::vector<Tensor>& log_tables) {
  return {log_tables[0].unsqueeze(0), log_tables[1].unsqueeze(0), log_tables[2].unsqueeze(0)};
}

ImportedTables read_hmm(const Json& tables, int64_t words) {
  const Tensor start = read_log_table(tables, "start", {-1});
  const int64_t states = start.size(0);
  const Tensor transition = read_log_table(tables, "transition", {states, states});
  ImportedTables imported = read_emission(tables, states, words);
  imported.options.set("states", std::to_string(states));
  imported.parameters.insert({{"start", start}, {"transition", transition}});
  return imported;
}

}  // namespace

Hmm::Hmm(const DataShape& data, int64_t states, const Options& options)
    : ChainModel(data, 1, states),
      start_(register_parameter("start", initial_weights({states}, 0.5))),
      transition_(register_parameter("transition", initial_weights({states, states}, 0.5))),
      emission_(register_emission(*this, make_emission(data, states, options, 0.5))) {
  // Regimes in measurements tend to last, but some alternate, so each start has a persistence of its own.
  if (has_typed_columns(data.modality)) transition_.detach().diagonal().add_(torch::rand({1}) * (3 + std::log(states)));
  if (InputRoles::of(data, options).latent)
    by_inputs_ = register_module("by_inputs", std::make_shared<InputTable>(transition_, data, options));
}

ChainTables Hmm::tables_under(const Batch& batch, const std::vector<Tensor>& log_tables) const {
  ChainTables tables = as_one_chain(log_tables);
  if (by_inputs_)
    tables.transition = by_inputs_->log_probs(log_tables.back(), by_inputs_->inputs_of(batch).slice(1, 0, -1));
  return tables;
}

std::optional<Json> Hmm::tables() const {
  if (emission_module() == nullptr) return ChainModel::tables();
  const Json emitted = emission_->tables();
  if (emitted.is_null()) return std::nullopt;
  Json all{{"start", probabilities_json(start_)}, {"transition", probabilities_json(transition_)}};
  if (by_inputs_) all.update(by_inputs_->tables("transition"));
  all.update(emitted);
  return all;
}

std::vector<Tensor> Hmm::table_logits() const {
  if (!emission_->is_table()) return {start_, transition_};
  return {start_, transition_, emission_->table_logits()};
}

ChainTables Hmm::chain_tables() const { return as_one_chain(log_tables()); }

std::unique_ptr<Structure> Hmm::posterior_under(const Batch& batch, const std::vector<Tensor>& log_tables) const {
  return posterior_of(tables_under(batch, log_tables), batch, emission_module());
}

Tensor Hmm::log_joint_under(const Batch& batch, const Tensor& z, const std::vector<Tensor>& log_tables) const {
  return chain_log_prior(as_one_chain(log_tables), batch, z.unsqueeze(1)).sum() +
         weighted_sum(z, emission_->log_prob(batch, log_tables[2])).sum();
}

ModelSpec Hmm::spec() {
  return {
      .name = "hmm",
      .summary = "hidden Markov model of text, or of sequences of bits, reals, counts and classes",
      .modalities = every_modality({DataLayout::Sequence}),
      .options = joined({{or_auto(states_option(16))}, emission_options(), input_options("transitions")}),
      .make =
          [](const DataShape& data, const Options& options) {
            return std::make_shared<Hmm>(data, classes_in(options, "states", data), options);
          },
      .defaults = [](const Options& options) -> Options {
        // Each word gets about the same pseudo-count in all, however many states share it.
        const double states = options.text("states") == kAuto ? 16 : options.real("states");
        const std::string smoothing =
            fmt::format("{:.2g}", options.flag("supervised") ? 0.01 : 1.5 / std::max(states, 15.0));
        return {{"lr", "0.05"}, {"guide-lr", "0.003"}, {"patience", "5"}, {"smoothing", smoothing}};
      },
      .read_tables = read_hmm,
      .script = std::string(embedded_file("models/chains/hmm.torchscript")),
      .sums_out_missing = true,
      .labelled_option = "states",
      .has_coefficients = true,
  };
}

}  // namespace lvzoo
