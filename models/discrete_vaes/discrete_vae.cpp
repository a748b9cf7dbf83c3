#include <lvzoo/core/embedded.h>
#include <lvzoo/core/error.h>
#include <lvzoo/core/option_table.h>
#include <lvzoo/models/discrete_vaes/discrete_vae.h>
#include <lvzoo/models/distributions/bernoulli.h>
#include <lvzoo/models/distributions/categorical.h>

namespace lvzoo {
namespace {

OptionTable<DiscreteVae::Settings> discrete_vae_table() {
  using S = DiscreteVae::Settings;
  return {{&S::hidden, Option::sizes("hidden", "200,200", "width of the hidden layers")},
          {&S::activation, "activation", activation_choices(Activation::LeakyRelu),
           "after each hidden layer, the guide's included"},
          {&S::learned_prior, Option::flag("learn-prior", "learn the parameters of the prior")}};
}

ModelSpec discrete_vae_spec(std::string name, std::string summary, const std::vector<Option>& sizes,
                            LatentSpace (*latent)(const Options&), const std::string& latent_script) {
  return {
      .name = std::move(name),
      .summary = std::move(summary),
      .modalities = output_modalities(),
      .options = joined(
          {sizes, discrete_vae_table().options(), {output_option(), input_roles_option("prior", "prior,emissions")}}),
      .make =
          [latent](const DataShape& data, const Options& options) {
            return std::make_shared<DiscreteVae>(data, latent(options), discrete_vae_table().parse(options),
                                                 InputRoles::of(data, options));
          },
      .defaults = [](const Options& options) -> Options {
        return long_run_defaults(options).with({{"lr", "0.001"},
                                                {"batch-size", "64"},
                                                {"guide-hidden", options.text("hidden")},
                                                {"guide-activation", options.text("activation")}});
      },
      .script = "# uses: " + latent_script + "\n" +
                std::string(embedded_file("models/discrete_vaes/discrete_vae.torchscript"))};
}

}  // namespace

DiscreteVae::DiscreteVae(const DataShape& data, const LatentSpace& latent, const Settings& settings,
                         const InputRoles& roles)
    : Model(data, latent), has_bits_(latent.is_binary()) {
  const Tensor uniform = initial_weights(latent.sizes, 0).unsqueeze(0);
  prior_logits_ =
      settings.learned_prior ? register_parameter("prior_logits", uniform) : register_buffer("prior_logits", uniform);
  const std::vector downwards(settings.hidden.rbegin(), settings.hidden.rend());
  hidden_ = register_module("hidden", std::make_shared<HiddenLayers>(latent.units(), downwards, settings.activation));
  output_ = register_module("output", output_layer(hidden_->outputs(), data));
  if (roles.emissions && downwards.empty())
    throw InputError("--inputs enter the decoder's first hidden layer, and it has none; give --inputs-affect prior");
  by_inputs_ = register_inputs(*this, data, roles, latent.units(), roles.emissions ? downwards.front() : 0);
}

std::shared_ptr<Distribution> DiscreteVae::prior_given(const Tensor& inputs) const {
  const Tensor shift = by_inputs_ ? by_inputs_->prior_shift(inputs) : Tensor();
  const Tensor logits = shift.defined() ? prior_logits_ + latent().by_variable(shift) : prior_logits_;
  if (has_bits_) return std::make_shared<Bernoulli>(logits);
  return std::make_shared<IndependentCategories>(logits);
}

std::shared_ptr<Distribution> DiscreteVae::prior_distribution() const {
  return by_inputs_ && by_inputs_->affect_prior() ? nullptr : prior_given({});
}

Tensor DiscreteVae::features(const Tensor& z, const Tensor& inputs) const {
  return hidden_->forward(has_bits_ ? 2 * z - 1 : z.flatten(-2),
                          by_inputs_ ? by_inputs_->emission_shift(inputs) : Tensor());
}

Tensor DiscreteVae::log_likelihood(const Batch& batch, const Latents& z) const {
  return output_->log_prob(features(z.front(), batch.inputs), batch);
}

Simulation DiscreteVae::simulate(int64_t count, Random& random, const SimulationSettings& settings) const {
  const torch::NoGradGuard no_gradient;
  const bool each_has_its_prior = settings.inputs.defined() && by_inputs_ && by_inputs_->affect_prior();
  const Tensor z = prior_given(settings.inputs)->sample(each_has_its_prior ? 1 : count, random).z.front().flatten(0, 1);
  return {output_->sample(features(z, settings.inputs), random, settings.temperature), {z.unsqueeze(0)}};
}

// With inputs, every example has a decoder of its own.
int64_t DiscreteVae::shared_nodes_at_once(const Batch& batch) const {
  constexpr int64_t kRowsAtOnce = 1 << 13;
  return by_inputs_ ? std::max<int64_t>(1, kRowsAtOnce / batch.size()) : Model::shared_nodes_at_once(batch);
}

ModelSpec DiscreteVae::bernoulli_spec() {
  return discrete_vae_spec(
      "bernoulli-vae", "nonlinear autoencoder with binary latents",
      {Option::integer("latent", 200, 1, "dimensions of the latent")},
      [](const Options& options) { return LatentSpace{LatentKind::Bits, {options.integer("latent")}}; }, "latent_bits");
}

ModelSpec DiscreteVae::categorical_spec() {
  return discrete_vae_spec(
      "categorical-vae", "nonlinear autoencoder with several categorical latents",
      {Option::integer("variables", 20, 1, "categorical variables in the latent"),
       Option::integer("classes", 10, 2, "classes of each variable")},
      [](const Options& options) {
        return LatentSpace{LatentKind::Categories, {options.integer("variables"), options.integer("classes")}};
      },
      "latent_categories");
}

}  // namespace lvzoo
