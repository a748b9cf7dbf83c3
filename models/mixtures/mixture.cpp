#include <lvzoo/models/distributions/categorical.h>
#include <lvzoo/models/distributions/log_space.h>
#include <lvzoo/models/kernels/kernels.h>
#include <lvzoo/models/mixtures/mixture.h>
#include <lvzoo/models/networks/layers.h>
#include <lvzoo/models/support/embedded.h>
#include <lvzoo/models/support/json_tensors.h>

namespace lvzoo {
namespace {

Tensor off_and_on(const Tensor& on) { return torch::stack({1 - on, on}, -1); }

// log p(x | k), [B, K].
Tensor component_scores(const Batch& batch, const Tensor& log_emission) {
  if (batch.is_text()) return kernels::bag_sum(kernels::transposed(log_emission), batch.x, batch.lengths);
  return selected(off_and_on(batch.x).flatten(1).mm(selectable(log_emission).flatten(1).t()));
}

ImportedTables read_mixture(const Json& tables, int64_t words) {
  const Tensor prior = read_log_table(tables, "prior", {-1});
  const Tensor emission = words > 0 ? read_table(tables, "emission", {prior.size(0), words})
                                    : off_and_on(read_table(tables, "emission", {prior.size(0), -1}));
  return {{{"components", std::to_string(prior.size(0))}},
          {{"prior", prior}, {"emission", checked_log(emission, "'emission'")}},
          emission.size(1)};
}

}  // namespace

Mixture::Mixture(const DataShape& data, int64_t components) : MixtureModel(data, components) {
  // Components start near the data's own frequencies, and a little apart from each other.
  const Tensor frequency = data.modality == Modality::Text ? data.frequency : off_and_on(data.frequency);
  emission_ =
      register_parameter("emission", frequency.log() + initial_weights(sample_shape(components, frequency), 0.1));
}

Tensor Mixture::log_likelihood(const Batch& batch, const Latents& z) const {
  return weighted_sum(z.front(), component_scores(batch, emission_.log_softmax(-1)));
}

std::unique_ptr<Structure> Mixture::posterior_under(const Batch& batch, const std::vector<Tensor>& log_tables) const {
  return std::make_unique<Categorical>(log_tables[0] + component_scores(batch, log_tables[1]));
}

double Mixture::footprint(int64_t length) const {
  return 24.0 * static_cast<double>(latent().units() + data().values_in(length));
}

Batch Mixture::emit(const Tensor& components, Random& random, const SimulationSettings& settings) const {
  if (data().modality == Modality::Text) {
    const Tensor rows = components.unsqueeze(1).expand({-1, settings.max_length});
    return Batch::text_until(random.index(emission_, rows, settings.temperature), data().end);
  }
  const Tensor rows = components.unsqueeze(1) * data().size + torch::arange(data().size, components.options());
  return Batch::bits(random.index(emission_.flatten(0, 1), rows, settings.temperature).to(emission_.dtype()));
}

Tensor Mixture::emission_probabilities() const {
  const Tensor probabilities = emission_.to(torch::kDouble).softmax(-1);
  return data().modality == Modality::Text ? probabilities : probabilities.select(2, 1);
}

std::vector<Exhibit> Mixture::exhibits() const {
  return {{Exhibit::Kind::Probabilities, "Components", emission_probabilities(), "component"}};
}

std::optional<Json> Mixture::tables() const {
  return Json{{"prior", probabilities_json(prior())}, {"emission", to_json(emission_probabilities())}};
}

ModelSpec Mixture::spec() {
  return {
      .name = "mixture",
      .summary = "mixture of categoricals over text, or of Bernoullis over binary vectors",
      .modalities = {Modality::Text, Modality::Bits},
      .options = {components_option()},
      .make = [](const DataShape& data,
                 const Options& options) { return std::make_shared<Mixture>(data, options.integer("components")); },
      .defaults = [](const Options&) -> Options {
        return {{"lr", "0.03"}, {"guide-lr", "0.003"}, {"smoothing", "0.1"}, {"epochs", "50"}};
      },
      .read_tables = read_mixture,
      .script = std::string(embedded_file("models/mixtures/mixture.torchscript")),
  };
}

}  // namespace lvzoo
