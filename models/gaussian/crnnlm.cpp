#include <lvzoo/core/embedded.h>
#include <lvzoo/models/gaussian/crnnlm.h>

namespace lvzoo {

Crnnlm::Crnnlm(const DataShape& data, int64_t dimensions, int64_t embedding, int64_t hidden, bool learned_prior)
    : GaussianModel(data, dimensions, learned_prior),
      decoder_(register_module(
          "decoder", std::make_shared<WordDecoder>(data, WordDecoder::Sizes{embedding, hidden, dimensions}))) {}

Batch Crnnlm::decode(const Tensor& z, Random& random, const SimulationSettings& settings) const {
  return Batch::text_until(decoder_->generate(z.size(0), z, 0, random, settings), data().end);
}

int64_t Crnnlm::shared_nodes_at_once(const Batch& batch) const {
  constexpr double kBytesAtOnce = 64e6;
  return std::max<int64_t>(1, std::llround(kBytesAtOnce / footprint(batch.x.numel())));
}

ModelSpec Crnnlm::spec() {
  std::vector<Option> options = WordDecoder::options();
  std::ranges::copy(latent_options(16), std::back_inserter(options));
  return {
      .name = "crnnlm",
      .summary = "LSTM language model conditioned on a Gaussian latent (the sentence VAE)",
      .modalities = {Modality::Text},
      .options = options,
      .make =
          [](const DataShape& data, const Options& options) {
            return std::make_shared<Crnnlm>(data, options.integer("latent"), options.integer("embedding"),
                                            options.integer("hidden"), options.flag("learn-prior"));
          },
      .defaults = [](const Options& options) -> Options {
        return {{"lr", "0.004"},
                {"patience", "2"},
                {"clip", "25"},
                {"encoder", "lstm"},
                {"guide-embedding", options.text("embedding")},
                {"guide-hidden", options.text("hidden")},
                {"kl-annealing", "linear"},
                {"free-bits", "0.25"},
                {"valid-samples", "10"},
                {"eval-samples", "200"}};
      },
      .script = std::string(embedded_file("models/gaussian/crnnlm.torchscript")),
  };
}

}  // namespace lvzoo
