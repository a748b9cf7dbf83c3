#include <lvzoo/core/error.h>
#include <lvzoo/inference/diagnostics/posterior.h>
#include <lvzoo/models/gaussian/gaussian_model.h>
#include <lvzoo/train/config/settings.h>
#include <lvzoo/train/run/generate.h>

namespace lvzoo {
namespace {

const GaussianModel& continuous(const Run& run) {
  const auto* model = dynamic_cast<const GaussianModel*>(run.model.get());
  if (model == nullptr) throw InputError("reconstruction and interpolation need a model with a continuous latent");
  return *model;
}

}  // namespace

std::vector<std::string> lines_of(const Run& run, const Batch& batch) {
  const Tensor tokens = batch.x.cpu();
  const auto token = tokens.accessor<int64_t, 2>();
  const std::string separator = run.settings->reading.tokens == TokenUnit::Character ? "" : " ";
  std::vector<std::string> lines;
  for (int64_t b = 0; b < batch.size(); ++b) {
    std::string line;
    const auto length = batch.lengths[b].item<int64_t>();
    for (int64_t t = 0; t < length && token[b][t] != run.vocabulary.end(); ++t) {
      line += (t > 0 ? separator : "") + run.vocabulary.words()[token[b][t]];
    }
    lines.push_back(line);
  }
  return lines;
}

std::vector<std::string> words_of(const Dataset& data, int64_t row) {
  std::vector<std::string> words;
  if (data.source.is_unanswered(row)) return words;
  for (int64_t t = data.offsets[row]; t < data.offsets[row + 1]; ++t) words.push_back(data.words[data.tokens[t]]);
  return words;
}

Tensor posterior_means(const Run& run, const Batch& batch, Random& random) {
  const torch::NoGradGuard no_gradient;
  const GaussianModel& model = continuous(run);
  const auto q = model.exact_is_affordable() ? nullptr : run.proposal(batch, random);
  return infer(model, batch, q.get(), random).latent;
}

Batch reconstruct(const Run& run, const Batch& batch, Random& random, const SimulationSettings& settings) {
  const torch::NoGradGuard no_gradient;
  return continuous(run).decode(posterior_means(run, batch, random), random, settings);
}

Batch interpolate(const Run& run, const Batch& ends, int64_t count, Random& random,
                  const SimulationSettings& settings) {
  const torch::NoGradGuard no_gradient;
  const Tensor means = posterior_means(run, ends, random);
  return continuous(run).decode(means[0].lerp(means[1], torch::linspace(0, 1, count, means.options()).unsqueeze(1)),
                                random, settings);
}

}  // namespace lvzoo
