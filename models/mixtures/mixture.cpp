#include <lvzoo/core/embedded.h>
#include <lvzoo/core/json_tensors.h>
#include <lvzoo/core/log_space.h>
#include <lvzoo/core/option_sets.h>
#include <lvzoo/models/distributions/categorical.h>
#include <lvzoo/models/emissions/tables.h>
#include <lvzoo/models/mixtures/mixture.h>

namespace lvzoo {
namespace {

ImportedTables read_mixture(const Json& tables, int64_t words) {
  const Tensor prior = read_log_table(tables, "prior", {-1});
  ImportedTables imported = read_emission(tables, prior.size(0), words);
  imported.options.set("components", std::to_string(prior.size(0)));
  imported.parameters["prior"] = prior;
  return imported;
}

}  // namespace

Mixture::Mixture(const DataShape& data, int64_t components, const Options& options)
    : MixtureModel(data, components),
      emission_(register_emission(*this, make_emission(data, components, options, 0.1))) {
  if (InputRoles::of(data, options).latent)
    by_inputs_ = register_module("by_inputs", std::make_shared<InputTable>(prior(), data, options));
}

// A sequence has the inputs of its first step.
Tensor Mixture::log_prior_under(const Batch& batch, const std::vector<Tensor>& log_tables) const {
  if (!by_inputs_) return log_tables[0];
  const Tensor inputs = by_inputs_->inputs_of(batch);
  return by_inputs_->log_probs(log_tables.back(), batch.is_sequence() ? inputs.select(1, 0) : inputs).squeeze(1);
}

Tensor Mixture::component_scores(const Batch& batch, const Tensor& natural) const {
  return batch.clamped(emission_->total_log_prob(batch, natural), kLogZero);
}

Tensor Mixture::log_likelihood(const Batch& batch, const Latents& z) const {
  return weighted_sum(z.front(), component_scores(batch, emission_->natural_parameters()));
}

std::vector<Tensor> Mixture::table_logits() const {
  if (!emission_->is_table()) return {prior()};
  return {prior(), emission_->table_logits()};
}

std::unique_ptr<Structure> Mixture::posterior_under(const Batch& batch, const std::vector<Tensor>& log_tables) const {
  return std::make_unique<Categorical>(log_prior_under(batch, log_tables) + component_scores(batch, log_tables[1]));
}

Tensor Mixture::log_joint_under(const Batch& batch, const Tensor& z, const std::vector<Tensor>& log_tables) const {
  return weighted_sum(z, log_tables[0] + emission_->total_log_prob(batch, log_tables[1])).sum();
}

double Mixture::footprint(int64_t length) const {
  if (has_typed_columns(data().modality) || data().inputs() > 0)
    return (by_inputs_ ? 64.0 * std::pow(latent().units(), 2) : 0) +
           static_cast<double>(length) * emission_->footprint();
  return 24.0 * static_cast<double>(latent().units() + data().values_in(length));
}

Batch Mixture::emit(const Tensor& components, Random& random, const SimulationSettings& settings) const {
  const bool has_steps = is_sequence(data().modality);
  const Tensor classes = has_steps ? components.unsqueeze(1).expand({-1, settings.max_length}) : components;
  const Tensor drawn =
      settings.inputs.defined()
          ? emission_->sample_after({settings.inputs.flatten(0, -2)}, classes.flatten(), random, settings.temperature)
                .unflatten(0, classes.sizes())
          : emission_->sample(classes, random, settings.temperature);
  return has_steps ? drawn_sequences(drawn, data()) : Batch::vectors(drawn);
}

std::vector<Exhibit> Mixture::exhibits() const {
  const Tensor means = emission_->means();
  if (!means.defined()) return {};
  return {{has_typed_columns(data().modality) ? Exhibit::Kind::Means : Exhibit::Kind::Probabilities, "Components",
           means, "component"}};
}

std::optional<Json> Mixture::tables() const {
  const Json emitted = emission_->tables();
  if (emitted.is_null()) return std::nullopt;
  Json all{{"prior", probabilities_json(prior())}};
  if (by_inputs_) all.update(by_inputs_->tables("prior"));
  all.update(emitted);
  return all;
}

ModelSpec Mixture::spec() {
  return {
      .name = "mixture",
      .summary = "mixture over text, or over columns of bits, reals, counts and classes",
      .modalities = every_modality({DataLayout::Vector, DataLayout::Sequence}),
      .options = joined({{or_auto(components_option())}, emission_options(), input_options("prior")}),
      .make =
          [](const DataShape& data, const Options& options) {
            return std::make_shared<Mixture>(data, classes_in(options, "components", data), options);
          },
      .defaults = [](const Options&) -> Options {
        return {{"lr", "0.03"}, {"guide-lr", "0.003"}, {"smoothing", "0.1"}};
      },
      .read_tables = read_mixture,
      .script = std::string(embedded_file("models/mixtures/mixture.torchscript")),
      .sums_out_missing = true,
      .labelled_option = "components",
      .is_bag_of_words = true,
      .has_coefficients = true,
  };
}

}  // namespace lvzoo
