#include <lvzoo/core/embedded.h>
#include <lvzoo/core/option_sets.h>
#include <lvzoo/models/mixtures/rnnlm_mixture.h>

namespace lvzoo {

RnnlmMixture::RnnlmMixture(const DataShape& data, int64_t components, int64_t embedding, int64_t hidden,
                           bool shared_net)
    : MixtureModel(data, components) {
  const WordDecoder::Sizes sizes{embedding, hidden, shared_net ? embedding : 0, shared_net ? 1 : components};
  decoder_ = register_module("decoder", std::make_shared<WordDecoder>(data, sizes));
  if (shared_net) {
    component_embedding_ = register_parameter("component_embedding", initial_weights({components, embedding}, 0.3));
  }
}

Tensor RnnlmMixture::component_log_prob(const Batch& batch, int64_t component) const {
  if (!component_embedding_.defined()) return decoder_->log_prob(batch, {}, component).squeeze(0);
  return decoder_->log_prob(batch, component_embedding_[component].view({1, 1, -1})).squeeze(0);
}

Tensor RnnlmMixture::log_likelihood(const Batch& batch, const Latents& z) const {
  const Tensor& weights = z.front();
  const Tensor needed = ((weights != 0).any(0) | weights.requires_grad()).expand({batch.size(), -1}).cpu();
  std::vector<Tensor> scores;
  for (int64_t component = 0; component < weights.size(2); ++component) {
    const Tensor rows = needed.select(1, component).nonzero().flatten();
    scores.push_back(torch::zeros({batch.size()}, weights.options()));
    if (rows.numel() == 0) continue;
    scores.back() =
        scores.back().index_copy(0, rows.to(weights.device()), component_log_prob(batch.select(rows), component));
  }
  return (weights * torch::stack(scores, 1)).sum(2);
}

double RnnlmMixture::footprint(int64_t length) const {
  return decoder_->footprint(length) * static_cast<double>(latent().units());
}

Batch RnnlmMixture::emit(const Tensor& components, Random& random, const SimulationSettings& settings) const {
  const int64_t count = components.size(0);
  if (component_embedding_.defined()) {
    const Tensor context = component_embedding_.index_select(0, components);
    return Batch::text_until(decoder_->generate(count, context, 0, random, settings), data().end);
  }
  Tensor tokens = torch::zeros({count, settings.max_length}, components.options());
  for (int64_t component = 0; component < latent().units(); ++component) {
    const Tensor rows = (components == component).nonzero().flatten();
    tokens.index_copy_(0, rows, decoder_->generate(rows.size(0), {}, component, random, settings));
  }
  return Batch::text_until(tokens, data().end);
}

ModelSpec RnnlmMixture::spec() {
  std::vector<Option> options = WordDecoder::options();
  options.push_back(components_option());
  options.push_back(Option::flag("shared-net", "one recurrent net that reads a component embedding"));
  return {
      .name = "rnnlm-mixture",
      .summary = "mixture of LSTM language models",
      .modalities = {Modality::Text},
      .options = options,
      .make =
          [](const DataShape& data, const Options& options) {
            return std::make_shared<RnnlmMixture>(data, options.integer("components"), options.integer("embedding"),
                                                  options.integer("hidden"), options.flag("shared-net"));
          },
      .defaults = [](const Options& options) -> Options {
        // From a random start, the first components to improve take every sentence.
        const bool is_new_mixture = options.integer("components") > 1 && options.text("init").empty();
        return {
            {"lr", "0.004"}, {"patience", "2"}, {"clip", "25"}, {"init-assignments", is_new_mixture ? kAuto : "none"}};
      },
      .script = std::string(embedded_file("models/mixtures/rnnlm_mixture.torchscript")),
  };
}

}  // namespace lvzoo
