#include <lvzoo/core/embedded.h>
#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/models/gaussian/gaussian_bow.h>

namespace lvzoo {

GaussianBow::GaussianBow(const DataShape& data, int64_t dimensions, bool learned_prior)
    : GaussianModel(data, dimensions, learned_prior),
      output_(register_module("output", std::make_shared<Dense>(dimensions, data.size, 0.1, data.frequency.log()))) {}

Tensor GaussianBow::log_likelihood(const Batch& batch, const Latents& z) const {
  const Tensor& topic = z.front();
  const Tensor& weight = output_->weight;
  const Tensor& bias = output_->bias;
  // The normalizer is any word's logit less its log-probability, which the kernel finds in bounded memory.
  const Tensor flat = topic.flatten(0, 1);
  const Tensor first_word = torch::zeros({flat.size(0)}, batch.x.options());
  const Tensor log_normalizer = flat.mv(weight[0]) + bias[0] - kernels::word_log_prob(flat, weight, bias, first_word);
  const Tensor logits = (topic * kernels::bag_sum(weight, batch.x, batch.lengths)).sum(2) +
                        kernels::bag_sum(bias.unsqueeze(1), batch.x, batch.lengths).squeeze(1);
  return logits - log_normalizer.view({topic.size(0), -1}) * batch.mask.sum(1);
}

Batch GaussianBow::decode(const Tensor& z, Random& random, const SimulationSettings& settings) const {
  const Tensor rows = torch::arange(z.size(0), z.device()).unsqueeze(1).expand({-1, settings.max_length});
  return Batch::text_until(random.index(output_->forward(z), rows, settings.temperature), data().end);
}

std::vector<Exhibit> GaussianBow::exhibits() const {
  const Tensor along_axes = output_->forward(2 * torch::eye(latent().units(), tensor_options()));
  return {{Exhibit::Kind::Probabilities, "Words two units along each axis", along_axes.softmax(1), "dimension"}};
}

ModelSpec GaussianBow::spec() {
  return {
      .name = "gaussian-bow",
      .summary = "bag of words with a Gaussian latent",
      .modalities = {Modality::Text},
      .options = latent_options(24),
      .make =
          [](const DataShape& data, const Options& options) {
            return std::make_shared<GaussianBow>(data, options.integer("latent"), options.flag("learn-prior"));
          },
      .defaults = [](const Options&) -> Options { return {{"lr", "0.003"}, {"patience", "10"}}; },
      .script = std::string(embedded_file("models/gaussian/gaussian_bow.torchscript")),
      .is_bag_of_words = true,
  };
}

}  // namespace lvzoo
