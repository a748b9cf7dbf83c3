#include <lvzoo/train/run/splits/encoded_dataset.h>
#include <lvzoo/train/scoring/likelihood/series_blocks.h>

namespace lvzoo {

std::vector<float> nll_by_block(const Run& run, const Dataset& series) {
  constexpr int64_t kMostBlocks = 64;
  const Model& model = *run.model;
  if (series.size() > 1 || !model.latent().is_per_position() || !model.exact_is_affordable()) return {};
  const torch::NoGradGuard no_gradient;
  const int64_t steps = series.length(0);
  const int64_t blocks = std::min<int64_t>(kMostBlocks, std::llround(std::sqrt(steps)));
  std::vector<int64_t> offsets;
  for (int64_t block = 0; block <= blocks; ++block) offsets.push_back(block * steps / blocks);
  const Dataset cut = series.cut_at(offsets);
  const auto nll_of = [&](const Rows& neighbours) {
    const Dataset part = cut.select(neighbours);
    const EncodedDataset joined(part.cut_at({0, part.offsets.back()}), run.vocabulary);
    return -model.posterior(joined.batch(Rows{0}, model.tensor_options()))->log_partition().item<double>();
  };
  std::vector<float> scaled;
  for (int64_t block = 0; block < blocks; ++block) {
    const double nll = block == 0 ? nll_of({0}) : nll_of({block - 1, block}) - nll_of({block - 1});
    scaled.push_back(static_cast<float>(nll * static_cast<double>(blocks)));
  }
  return scaled;
}

}  // namespace lvzoo
