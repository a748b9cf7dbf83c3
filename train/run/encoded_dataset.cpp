#include <lvzoo/models/support/memory.h>
#include <lvzoo/train/run/encoded_dataset.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

constexpr int kHalfGrey = 128;
constexpr int kWhite = 255;
constexpr int64_t kLongSentence = 256;

}  // namespace

EncodedDataset::EncodedDataset(Dataset data, const Vocabulary& vocabulary)
    : data_(std::move(data)), encoding_(vocabulary.encode(data_)), words_(vocabulary.size()), end_(vocabulary.end()) {}

int64_t EncodedDataset::length(int64_t row) const {
  return is_sequence(data_.modality) ? data_.length(row) + (end_ ? 1 : 0) : 1;
}

int64_t EncodedDataset::tokens() const { return std::ssize(data_.tokens) + (end_ ? size() : 0); }

DataShape EncodedDataset::shape() const {
  const Tensor shares = frequency().to(torch::kFloat);
  return {data_.modality, shares.size(0), end_, shares, size(), tokens()};
}

// One imagined sighting of everything keeps the frequencies away from 0 and 1.
Tensor EncodedDataset::frequency() const {
  switch (traits_of(data_.modality).values) {
    case ValueKind::Bit: {
      std::vector<int64_t> counts(data_.width, kWhite);
      for (int64_t row = 0; row < size(); ++row) {
        const uint8_t* levels = &data_.levels[row * data_.width];
        for (int64_t i = 0; i < data_.width; ++i) counts[i] += levels[i];
      }
      return torch::tensor(counts).to(torch::kDouble) / (kWhite * (size() + 2));
    }
    case ValueKind::Token: {
      std::vector<int64_t> counts(words_, 1);
      for (const int32_t token : data_.tokens) ++counts[encoding_.ids[token]];
      if (end_) counts[*end_] += size();
      return torch::tensor(counts).to(torch::kDouble) / (tokens() + words_);
    }
  }
  throw std::logic_error("unknown kind of value");
}

Batch EncodedDataset::batch(std::span<const int64_t> rows, const torch::TensorOptions& options, Random* noise) const {
  Batch batch = is_sequence(data_.modality) ? padded_sequences(rows, options) : stacked_vectors(rows, options, noise);
  batch.rows = torch::empty({std::ssize(rows)}, torch::kLong);
  std::ranges::copy(rows, batch.rows.data_ptr<int64_t>());
  return batch;
}

Batch EncodedDataset::stacked_vectors(std::span<const int64_t> rows, const torch::TensorOptions& options,
                                      Random* noise) const {
  const Tensor chosen = torch::empty({std::ssize(rows), data_.width}, torch::kByte);
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    std::copy_n(&data_.levels[rows[i] * data_.width], data_.width, chosen.data_ptr<uint8_t>() + i * data_.width);
  }
  const Tensor x = chosen.to(options, /*non_blocking=*/true);
  const bool resample = data_.grey && noise != nullptr;
  return Batch::bits(resample ? x.div_(kWhite).gt_(noise->uniform(x.sizes(), options)) : x.ge_(kHalfGrey));
}

Batch EncodedDataset::padded_sequences(std::span<const int64_t> rows, const torch::TensorOptions& options) const {
  const auto count = std::ssize(rows);
  int64_t longest = 0;
  for (const int64_t row : rows) longest = std::max(longest, length(row));
  const Tensor tokens = torch::zeros({count, longest}, torch::kLong);
  const Tensor mask = torch::zeros({count, longest}, torch::kBool);
  const Tensor lengths = torch::empty({count}, torch::kLong);
  const Tensor first_tokens = torch::empty_like(lengths);
  for (int64_t i = 0; i < count; ++i) {
    int64_t* next = tokens.data_ptr<int64_t>() + i * longest;
    for (const int32_t token : std::span(data_.tokens).subspan(data_.offsets[rows[i]], data_.length(rows[i]))) {
      *next++ = encoding_.ids[token];
    }
    if (end_) *next = *end_;
    std::fill_n(mask.data_ptr<bool>() + i * longest, length(rows[i]), true);
    lengths.data_ptr<int64_t>()[i] = length(rows[i]);
    first_tokens.data_ptr<int64_t>()[i] = data_.offsets[rows[i]] + (end_ ? rows[i] : 0);
  }
  return {.x = tokens.to(options.device(), /*non_blocking=*/true),
          .lengths = lengths,
          .mask = mask.to(options.device(), /*non_blocking=*/true),
          .first_tokens = first_tokens};
}

std::vector<Rows> EncodedDataset::in_batches(Rows rows, int64_t batch_size, const Model& model) const {
  constexpr double kBytesPerBatch = 400e6;
  std::ranges::stable_sort(rows, {}, [&](int64_t row) { return length(row); });

  std::vector<Rows> batches(1);
  for (const int64_t row : rows) {
    const auto held = std::ssize(batches.back());
    const bool outlier = held > 0 && length(row) > std::max(kLongSentence, 2 * length(batches.back().front()));
    if (held == batch_size || outlier || (held > 0 && (held + 1) * model.footprint(length(row)) > kBytesPerBatch)) {
      batches.emplace_back();
    }
    batches.back().push_back(row);
  }
  return batches;
}

std::vector<Rows> EncodedDataset::epoch(int64_t batch_size, const Model& model, Random& order) const {
  std::vector<Rows> batches = in_batches(order.permutation(size()), batch_size, model);
  std::vector<Rows> shuffled;
  for (const int64_t turn : order.permutation(std::ssize(batches))) shuffled.push_back(std::move(batches[turn]));
  return shuffled;
}

Rows EncodedDataset::spread(int64_t count) const {
  const int64_t wanted = std::min(count, size());
  Rows rows;
  for (int64_t i = 0; i < wanted; ++i) {
    const int64_t row = i * size() / wanted;
    if (length(row) <= kLongSentence) rows.push_back(row);
  }
  return rows.empty() ? Rows{0} : rows;
}

void EncodedDataset::require_room(const Model& model, double copies) const {
  int64_t longest = 0;
  for (int64_t row = 0; row < size(); ++row) longest = length(row) > length(longest) ? row : longest;
  const std::string what =
      is_sequence(data_.modality) ? fmt::format("a sentence of {} words", data_.length(longest)) : "this example";
  require_memory(copies * model.footprint(length(longest)),
                 fmt::format("{}:{}: {}{}", data_.name, data_.lines[longest], what,
                             copies > 1 ? ", with its batch and its samples," : ""));
}

}  // namespace lvzoo
