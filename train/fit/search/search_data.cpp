#include <lvzoo/train/fit/search/search_data.h>

namespace lvzoo {
namespace {

constexpr int64_t kSampleSize = 4096;         // rows or steps
constexpr int64_t kSymbolsInASample = 65536;  // one says much less than a row of measurements
constexpr int64_t kRowsForAClass = 200;
constexpr int64_t kLongestExcerpt = 256;

// Stretches of a long sequence, spread along it, as sequences of their own.
Dataset in_excerpts(Dataset data, int64_t steps) {
  std::vector<int64_t> offsets{0};
  for (int64_t row = 0; row < data.size(); ++row) {
    while (offsets.back() < data.offsets[row + 1])
      offsets.push_back(std::min(offsets.back() + kLongestExcerpt, data.offsets[row + 1]));
  }
  data = data.cut_at(std::move(offsets));
  const int64_t count = std::min(data.size(), data.size() * steps / data.offsets.back() + 1);
  Rows kept(count);
  for (int64_t i = 0; i < count; ++i) kept[i] = (2 * i + 1) * data.size() / (2 * count);
  return data.select(kept);
}

// About `size` rows or steps.
Dataset sample_of(const Dataset& data, int64_t size, Random random) {
  if (is_sequence(data.modality) && data.offsets.back() > kLongestExcerpt * data.size()) return in_excerpts(data, size);
  Rows rows = random.permutation(data.size());
  rows.resize(is_sequence(data.modality) ? data.size() * size / data.offsets.back() + 1 : size);
  return data.select(rows);
}

FixedBatches batches_of(const EncodedDataset& examples, const DataShape& shape, const Run& run) {
  FixedBatches fixed{.shape = shape};
  fixed.shape.examples = 0;
  fixed.shape.tokens = examples.tokens();
  Random order = run.random("search order");
  const int64_t batch_size = run.settings->training.batch_size;
  for (const Rows& rows :
       examples.epoch(batch_size, *run.model, /*guided=*/false, run.strategy->ignores_order() ? nullptr : &order)) {
    fixed.batches.push_back(examples.batch(rows, run.model->tensor_options()));
    fixed.shape.examples += std::ssize(rows);
  }
  return fixed;
}

}  // namespace

SearchData::SearchData(const Splits& splits, const Run& run) : splits_(splits), run_(run) {
  const EncodedDataset& train = splits.train;
  const bool is_text = has_vocabulary(splits.shape.modality);
  const int64_t size =
      std::max(is_text ? kSymbolsInASample : kSampleSize, kRowsForAClass * run.model->latent().sizes.back());
  // A sample would lose most words, and the few labels that there may be.
  if ((is_text && !has_few_symbols(splits.shape)) || train.clamps_labels() ||
      std::max(train.size(), train.tokens()) < 2 * size)
    return;
  const EncodedDataset sample(sample_of(train.data(), size, run.random("search sample")), splits.vocabulary);
  sample_ = batches_of(sample, splits.shape, run);
  sample_->is_sample = true;
}

const FixedBatches& SearchData::all() {
  if (!all_) all_ = batches_of(splits_.train, splits_.shape, run_);
  return *all_;
}

}  // namespace lvzoo
