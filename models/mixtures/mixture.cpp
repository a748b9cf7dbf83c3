#include <lvzoo/models/distributions/categorical.h>
#include <lvzoo/models/distributions/log_space.h>
#include <lvzoo/models/emissions/tables.h>
#include <lvzoo/models/mixtures/mixture.h>
#include <lvzoo/models/support/embedded.h>
#include <lvzoo/models/support/json_tensors.h>

namespace lvzoo {
namespace {

ImportedTables read_mixture(const Json& tables, int64_t words) {
  const Tensor prior = read_log_table(tables, "prior", {-1});
  const Tensor emission = words > 0 ? read_table(tables, "emission", {prior.size(0), words})
                                    : off_and_on(read_table(tables, "emission", {prior.size(0), -1}));
  return {{{"components", std::to_string(prior.size(0))}},
          {{"prior", prior}, {"emission", checked_log(emission, "'emission'")}},
          emission.size(1)};
}

}  // namespace

Mixture::Mixture(const DataShape& data, int64_t components)
    : Mixture(data, components, table_emission(data.values())) {}

Mixture::Mixture(const DataShape& data, int64_t components, const EmissionSpec& emission)
    : MixtureModel(data, components), emission_(register_emission(*this, emission.make(data, components))) {}

Tensor Mixture::log_likelihood(const Batch& batch, const Latents& z) const {
  return weighted_sum(z.front(), emission_->total_log_prob(batch, emission_->natural_parameters()));
}

std::vector<Tensor> Mixture::table_logits() const {
  if (!emission_->is_table()) return {prior()};
  return {prior(), emission_->table_logits()};
}

std::unique_ptr<Structure> Mixture::posterior_under(const Batch& batch, const std::vector<Tensor>& log_tables) const {
  return std::make_unique<Categorical>(log_tables[0] + emission_->total_log_prob(batch, log_tables[1]));
}

double Mixture::footprint(int64_t length) const {
  return 24.0 * static_cast<double>(latent().units() + data().values_in(length));
}

Batch Mixture::emit(const Tensor& components, Random& random, const SimulationSettings& settings) const {
  if (!is_sequence(data().modality)) return Batch::bits(emission_->sample(components, random, settings.temperature));
  const Tensor by_position = components.unsqueeze(1).expand({-1, settings.max_length});
  return Batch::text_until(emission_->sample(by_position, random, settings.temperature), data().end);
}

std::vector<Exhibit> Mixture::exhibits() const {
  const Tensor probabilities = emission_->probabilities();
  if (!probabilities.defined()) return {};
  return {{Exhibit::Kind::Probabilities, "Components", probabilities, "component"}};
}

std::optional<Json> Mixture::tables() const {
  const Tensor probabilities = emission_->probabilities();
  if (!emission_->is_table() || !probabilities.defined()) return std::nullopt;
  return Json{{"prior", probabilities_json(prior())}, {"emission", to_json(probabilities)}};
}

ModelSpec Mixture::spec() {
  return {
      .name = "mixture",
      .summary = "mixture of categoricals over text, or of Bernoullis over binary vectors",
      .modalities = {Modality::Text, Modality::Bits},
      .options = {components_option(), emission_option()},
      .make = [](const DataShape& data,
                 const Options& options) { return std::make_shared<Mixture>(data, options.integer("components")); },
      .defaults = [](const Options&) -> Options {
        return {{"lr", "0.03"}, {"guide-lr", "0.003"}, {"smoothing", "0.1"}, {"epochs", "50"}};
      },
      .read_tables = read_mixture,
      .script = std::string(embedded_file("models/mixtures/mixture.torchscript")),
      .make_with_emission =
          [](const DataShape& data, const Options& options, const EmissionSpec& emission) {
            return std::make_shared<Mixture>(data, options.integer("components"), emission);
          },
  };
}

}  // namespace lvzoo
