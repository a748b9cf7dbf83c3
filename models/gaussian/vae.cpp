#include <lvzoo/core/embedded.h>
#include <lvzoo/models/gaussian/vae.h>

namespace lvzoo {

Vae::Vae(const DataShape& data, int64_t dimensions, const std::vector<int64_t>& hidden, bool learned_prior)
    : GaussianModel(data, dimensions, learned_prior),
      hidden_(register_module("hidden",
                              std::make_shared<HiddenLayers>(dimensions, std::vector(hidden.rbegin(), hidden.rend())))),
      output_(register_module("output", output_layer(hidden_->outputs(), data))) {}

Tensor Vae::log_likelihood(const Batch& batch, const Latents& z) const {
  return output_->log_prob(hidden_->forward(z.front()), batch);
}

Batch Vae::decode(const Tensor& z, Random& random, const SimulationSettings& settings) const {
  return output_->sample(hidden_->forward(z), random, settings.temperature);
}

FisherCoordinates Vae::fisher_coordinates() const {
  return [this](const Tensor& z) { return output_->fisher_coordinates(hidden_->forward(z)); };
}

ModelSpec Vae::spec() {
  std::vector<Option> options = latent_options(50);
  options.push_back(Option::sizes("hidden", "200,200", "width of the hidden layers"));
  options.push_back(output_option());
  return {
      .name = "vae",
      .summary = "variational autoencoder over columns of bits, reals, counts and classes",
      .modalities = output_modalities(),
      .options = options,
      .make =
          [](const DataShape& data, const Options& options) {
            return std::make_shared<Vae>(data, options.integer("latent"), options.sizes("hidden"),
                                         options.flag("learn-prior"));
          },
      .defaults = [](const Options& options) -> Options {
        return long_run_defaults(options).with(
            {{"lr", "0.0015"}, {"batch-size", "64"}, {"guide-hidden", options.text("hidden")}});
      },
      .script = std::string(embedded_file("models/gaussian/vae.torchscript")),
  };
}

}  // namespace lvzoo
