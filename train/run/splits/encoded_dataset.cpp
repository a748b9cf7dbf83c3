#include <lvzoo/core/device.h>
#include <lvzoo/models/emissions/emission.h>
#include <lvzoo/train/run/splits/encoded_dataset.h>
#include <lvzoo/train/run/splits/held_tensors.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

constexpr int kWhite = 255;
constexpr int64_t kLongSentence = 256;

Tensor thresholded(const Dataset& data, std::span<const int64_t> rows, const torch::TensorOptions& options) {
  const Tensor x = at::empty({std::ssize(rows), data.width}, torch::kFloat);
  data.write_thresholded(rows, x.data_ptr<float>());
  return x.to(options, /*non_blocking=*/true);
}

Tensor resampled(const Dataset& data, std::span<const int64_t> rows, const torch::TensorOptions& options,
                 Random& noise) {
  const Tensor levels = torch::empty({std::ssize(rows), data.width}, torch::kByte);
  for (int64_t i = 0; i < std::ssize(rows); ++i)
    std::copy_n(&data.levels[rows[i] * data.width], data.width, levels.data_ptr<uint8_t>() + i * data.width);
  return levels.to(options, /*non_blocking=*/true).div_(kWhite).gt_(noise.uniform(levels.sizes(), options));
}

DataShape shape_of_columns(Modality modality, int64_t size, const Names& names) {
  std::vector<int64_t> levels(size);
  std::ranges::transform(names.levels, levels.begin(), [](const auto& column) { return std::ssize(column); });
  return DataShape::of_columns(modality.layout, names.kinds.empty() ? std::vector(size, modality.values) : names.kinds,
                               levels);
}

// [rows, columns] in float64, with each class as the number of its level in the model.
Tensor as_numbers(const std::vector<DataColumn>& columns, const std::vector<std::vector<int32_t>>& levels) {
  const Tensor all = torch::empty({std::ssize(columns.front().cells), std::ssize(columns)}, torch::kDouble);
  double* next = all.data_ptr<double>();
  for (size_t row = 0; row < columns.front().cells.size(); ++row) {
    for (size_t i = 0; i < columns.size(); ++i) {
      const double cell = columns[i].cells[row];
      *next++ = columns[i].kind != ValueKind::Class || std::isnan(cell) ? cell : levels[i][static_cast<size_t>(cell)];
    }
  }
  return all;
}

Tensor design_matrix(const Tensor& inputs, const Names& names) {
  std::vector<Tensor> columns = inputs.split(1, 1);
  for (size_t i = 0; i < columns.size(); ++i) {
    const int64_t levels = std::ssize(names.input_levels[i]);
    if (levels > 0) columns[i] = (columns[i] == torch::arange(1, levels)).to(torch::kDouble);
  }
  return torch::cat(columns, 1);
}

}  // namespace

DataShape known_shape(Modality modality, int64_t size, const Vocabulary& vocabulary) {
  const Names& names = vocabulary.names;
  if (names.tensor_shapes) return shape_of_tensors(*names.tensor_shapes);
  DataShape shape =
      has_vocabulary(modality) ? DataShape::text(size, vocabulary.end()) : shape_of_columns(modality, size, names);
  shape.labels = std::ssize(names.labels);
  if (!names.inputs.empty()) shape.describe_inputs(torch::zeros({1, std::ssize(names.input_titles())}, torch::kDouble));
  return shape;
}

EncodedDataset::EncodedDataset(Dataset data, const Vocabulary& vocabulary)
    : data_(std::move(data)),
      encoding_(vocabulary.encode(data_)),
      words_(vocabulary.size()),
      end_(vocabulary.end()),
      names_(vocabulary.names),
      has_missing_(data_.missing_values() > 0) {
  if (!data_.columns.empty()) numbers_ = as_numbers(data_.columns, encoding_.levels);
  if (!names_.inputs.empty()) inputs_ = design_matrix(as_numbers(data_.inputs.columns, encoding_.input_levels), names_);
}

int64_t EncodedDataset::length(int64_t row) const {
  return is_sequence(data_.modality) ? data_.length(row) + (end_ ? 1 : 0) : 1;
}

int64_t EncodedDataset::tokens() const { return data_.offsets.back() + (end_ ? size() : 0); }

int64_t EncodedDataset::scored_tokens(const Model& model) const {
  if (model.emission() == nullptr || !numbers_.defined() || !is_sequence(data_.modality)) return tokens();
  int64_t count = 0;
  for (int64_t row = 0; row < size(); ++row) {
    const Tensor scored = model.emission()->scored_steps(batch({&row, 1}, model.tensor_options()));
    if (!scored.defined()) return tokens();
    count += scored.sum().item<int64_t>();
  }
  return count;
}

DataShape EncodedDataset::shape() const {
  DataShape shape = data_.tensors                    ? describe_tensors(data_)
                    : has_vocabulary(data_.modality) ? DataShape::text(words_, end_)
                                                     : shape_of_columns(data_.modality, data_.width, names_);
  shape.examples = size() + (label_weight_ - 1) * std::ssize(labelled_rows());
  shape.tokens = tokens();
  shape.labels = std::ssize(names_.labels);
  if (inputs_.defined()) shape.describe_inputs(inputs_);
  if (numbers_.defined()) {
    shape.describe_columns(numbers_);
  } else if (!data_.tensors) {
    shape.frequency = frequency().to(torch::kFloat);
  }
  return shape;
}

// One imagined sighting of everything keeps the frequencies away from 0 and 1.
Tensor EncodedDataset::frequency() const {
  if (has_vocabulary(data_.modality)) {
    std::vector<int64_t> counts(words_, 1);
    for (const int32_t token : data_.tokens) counts[encoding_.ids[token]] += token == data_.missing_word ? 0 : 1;
    if (end_) counts[*end_] += size();
    return torch::tensor(counts).to(torch::kDouble) / (tokens() - data_.missing_values() + words_);
  }
  std::vector<int64_t> counts(data_.width, kWhite), seen(data_.width, size() + 2);
  for (int64_t row = 0; row < size(); ++row) {
    const uint8_t* levels = &data_.levels[row * data_.width];
    for (int64_t i = 0; i < data_.width; ++i) counts[i] += levels[i];
  }
  for (size_t i = 0; i < data_.missing_bits.size(); ++i) seen[i % data_.width] -= data_.missing_bits[i] ? 1 : 0;
  return torch::tensor(counts).to(torch::kDouble) / (kWhite * torch::tensor(seen));
}

double EncodedDataset::reals_in_an_example() const {
  const int64_t reals = names_.reals_in_a_row(data_.modality, data_.width);
  return static_cast<double>(reals * data_.rows()) / static_cast<double>(size());
}

int64_t EncodedDataset::free_levels() const {
  const auto free_among = [](const std::vector<bool>& used) {
    return std::max<int64_t>(0, std::ranges::count(used, true) - 1);
  };
  std::vector<bool> words(words_);
  for (const int32_t token : data_.tokens) {
    if (token != data_.missing_word) words[encoding_.ids[token]] = true;
  }
  if (end_) words[*end_] = true;
  int64_t count = free_among(words);
  for (size_t i = 0; i < names_.levels.size(); ++i) {
    std::vector<bool> used(names_.levels[i].size());
    for (const double cell : data_.columns[i].cells) {
      if (!used.empty() && !std::isnan(cell)) used[encoding_.levels[i][static_cast<size_t>(cell)]] = true;
    }
    count += free_among(used);
  }
  return count;
}

void EncodedDataset::clamp_labels(bool per_position, int64_t weight) {
  const Labels& given = per_position ? data_.tags : data_.labels;
  std::vector<int64_t> places;
  for (const std::string& name : given.names) {
    const auto place = std::ranges::find(names_.labels, name);
    places.push_back(place == names_.labels.end() ? -1 : place - names_.labels.begin());
  }
  labels_.assign(per_position ? data_.offsets.back() : size(), -1);
  for (size_t i = 0; i < given.ids.size(); ++i) labels_[i] = given.ids[i] < 0 ? -1 : places[given.ids[i]];
  labels_per_position_ = per_position;
  label_weight_ = weight;
}

EncodedDataset EncodedDataset::without_clamps() const {
  EncodedDataset copy = *this;
  copy.labels_.clear();
  return copy;
}

Rows EncodedDataset::labelled_rows() const {
  Rows rows;
  for (int64_t row = 0; row < size() && clamps_labels(); ++row) {
    const auto own = labels_per_position_ ? std::span(labels_).subspan(data_.offsets[row], data_.length(row))
                                          : std::span(labels_).subspan(row, 1);
    if (std::ranges::max(own) >= 0) rows.push_back(row);
  }
  return rows;
}

int64_t EncodedDataset::clamped_labels() const { return std::ssize(labels_) - std::ranges::count(labels_, -1); }

// The end symbol has the last label to itself.
Tensor EncodedDataset::labels_of(std::span<const int64_t> rows, int64_t positions) const {
  const Tensor labels = torch::full({std::ssize(rows), labels_per_position_ ? positions : 1}, -1, torch::kLong);
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    int64_t* next = labels.data_ptr<int64_t>() + i * labels.size(1);
    next = labels_per_position_ ? std::copy_n(&labels_[data_.offsets[rows[i]]], data_.length(rows[i]), next)
                                : std::copy_n(&labels_[rows[i]], 1, next);
    if (labels_per_position_ && end_) *next = std::ssize(names_.labels) - 1;
  }
  return labels_per_position_ ? labels : labels.squeeze(1);
}

Batch EncodedDataset::batch(std::span<const int64_t> rows, const torch::TensorOptions& options, Random* noise) const {
  Batch batch = data_.tensors                       ? tensor_batch(data_, rows, options)
                : has_typed_columns(data_.modality) ? column_batch(rows, options)
                : has_vocabulary(data_.modality)    ? padded_sequences(rows, options)
                                                    : stacked_vectors(rows, options, noise);
  batch.rows = torch::empty({std::ssize(rows)}, torch::kLong);
  std::ranges::copy(rows, batch.rows.data_ptr<int64_t>());
  if (inputs_.defined()) batch.inputs = gathered(inputs_, rows).to(options.device());
  if (clamps_labels()) batch.labels = labels_of(rows, batch.positions()).to(options.device());
  return batch;
}

Tensor EncodedDataset::gathered(const Tensor& by_row, std::span<const int64_t> rows) const {
  const bool sequences = is_sequence(data_.modality);
  int64_t longest = sequences ? 0 : 1;
  for (const int64_t row : rows.first(sequences ? rows.size() : 0)) longest = std::max(longest, length(row));
  const int64_t width = by_row.size(1);
  const Tensor padded = torch::empty({std::ssize(rows), longest, width}, torch::kDouble);
  const auto* from = by_row.data_ptr<double>();
  auto* next = padded.data_ptr<double>();
  for (const int64_t row : rows) {
    const int64_t steps = sequences ? data_.length(row) : 1;
    next = std::copy_n(from + (sequences ? data_.offsets[row] : row) * width, steps * width, next);
    next = std::fill_n(next, (longest - steps) * width, 0.0);
  }
  return sequences ? padded : padded.squeeze(1);
}

Batch EncodedDataset::column_batch(std::span<const int64_t> rows, const torch::TensorOptions& options) const {
  const Tensor numbers = gathered(numbers_, rows).to(options.device());
  const Tensor x = typed_values(has_missing_ ? numbers.nan_to_num() : numbers, data_.modality.values,
                                options.dtype().toScalarType());
  Batch batch = Batch::vectors(x);
  if (is_sequence(data_.modality)) {
    std::vector<int64_t> lengths(rows.size()), firsts(rows.size());
    std::ranges::transform(rows, lengths.begin(), [&](int64_t row) { return length(row); });
    std::ranges::transform(rows, firsts.begin(), [&](int64_t row) { return data_.offsets[row]; });
    batch = Batch::sequences(x, torch::tensor(lengths));
    batch.first_tokens = torch::tensor(firsts);
  }
  if (has_missing_) batch.observed = ~numbers.isnan();
  return batch;
}

Batch EncodedDataset::stacked_vectors(std::span<const int64_t> rows, const torch::TensorOptions& options,
                                      Random* noise) const {
  Batch batch = Batch::bits(data_.grey && noise != nullptr ? resampled(data_, rows, options, *noise)
                                                           : thresholded(data_, rows, options));
  if (!has_missing_) return batch;
  const Tensor observed = torch::empty(batch.x.sizes(), torch::kBool);
  for (int64_t i = 0; i < observed.numel(); ++i)
    observed.data_ptr<bool>()[i] = !data_.missing_bits[rows[i / data_.width] * data_.width + i % data_.width];
  batch.observed = observed.to(options.device());
  return batch;
}

Batch EncodedDataset::padded_sequences(std::span<const int64_t> rows, const torch::TensorOptions& options) const {
  const auto count = std::ssize(rows);
  int64_t longest = 0;
  for (const int64_t row : rows) longest = std::max(longest, length(row));
  const Tensor tokens = torch::zeros({count, longest}, torch::kLong);
  const Tensor mask = torch::zeros({count, longest}, torch::kBool);
  const Tensor observed = has_missing_ ? torch::ones({count, longest}, torch::kBool) : Tensor();
  const Tensor lengths = torch::empty({count}, torch::kLong);
  const Tensor first_tokens = torch::empty_like(lengths);
  for (int64_t i = 0; i < count; ++i) {
    int64_t* next = tokens.data_ptr<int64_t>() + i * longest;
    for (const int32_t token : std::span(data_.tokens).subspan(data_.offsets[rows[i]], data_.length(rows[i]))) {
      if (token == data_.missing_word) observed.data_ptr<bool>()[next - tokens.data_ptr<int64_t>()] = false;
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
          .first_tokens = first_tokens,
          .observed = has_missing_ ? observed.to(options.device()) : observed,
          .end = end_};
}

std::vector<Rows> EncodedDataset::in_batches(Rows rows, int64_t batch_size, const Model& model, bool guided) const {
  constexpr double kBytesPerBatch = 400e6;
  // A guide reads classes as indicators, which can take far more room than the model needs.
  const DataShape& shape = model.data();
  const int64_t indicators = guided && shape.values() == ValueKind::Class ? shape.frequency.numel() : 0;
  int64_t weighed_length = -1;
  double bytes = 0;
  if (is_sequence(data_.modality)) std::ranges::stable_sort(rows, {}, [&](int64_t row) { return length(row); });

  std::vector<Rows> batches(1);
  for (const int64_t row : rows) {
    if (std::exchange(weighed_length, length(row)) != length(row))
      bytes = model.footprint(length(row)) + 32.0 * indicators * length(row);
    const auto held = std::ssize(batches.back());
    const bool outlier = held > 0 && length(row) > std::max(kLongSentence, 2 * length(batches.back().front()));
    if (held == batch_size || outlier || (held > 0 && (held + 1) * bytes > kBytesPerBatch)) {
      batches.emplace_back();
    }
    batches.back().push_back(row);
  }
  return batches;
}

std::vector<Rows> EncodedDataset::all_in_batches(int64_t batch_size, const Model& model) const {
  Rows all(size());
  std::iota(all.begin(), all.end(), 0);
  return in_batches(std::move(all), batch_size, model);
}

std::vector<Rows> EncodedDataset::epoch(int64_t batch_size, const Model& model, bool guided, Random* order) const {
  const Rows repeated = label_weight_ > 1 ? labelled_rows() : Rows();
  Rows in_order(size());
  std::iota(in_order.begin(), in_order.end(), 0);
  for (int64_t copy = 1; copy < label_weight_; ++copy)
    in_order.insert(in_order.end(), repeated.begin(), repeated.end());
  if (order == nullptr) return in_batches(std::move(in_order), batch_size, model, guided);
  Rows rows = order->permutation(std::ssize(in_order));
  for (int64_t& row : rows) row = in_order[row];
  std::vector<Rows> batches = in_batches(std::move(rows), batch_size, model, guided);
  std::vector<Rows> shuffled;
  for (const int64_t turn : order->permutation(std::ssize(batches))) shuffled.push_back(std::move(batches[turn]));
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

void EncodedDataset::require_independent_inputs() const {
  if (!inputs_.defined()) return;
  const Tensor design = torch::constant_pad_nd(inputs_ - inputs_[0], {1, 0}, 1);
  // Each entry of R's diagonal is what is left of a column beside the earlier ones.
  const Tensor left = std::get<1>(torch::linalg_qr(design, "r")).diagonal().abs(), sizes = design.norm(2, 0);
  for (int64_t i = 1; i < design.size(1); ++i) {
    if (i < left.size(0) && (left[i] > 1e-7 * sizes[i]).item<bool>()) continue;
    throw InputError(fmt::format("{}: the input \"{}\" is constant, or follows from the inputs before it; leave it out",
                                 data_.name, names_.input_titles()[i - 1]));
  }
}

void EncodedDataset::require_room(const Model& model, double copies) const {
  int64_t longest = 0;
  for (int64_t row = 0; row < size(); ++row) longest = length(row) > length(longest) ? row : longest;
  const std::string what = is_sequence(data_.modality)
                               ? fmt::format(fmt::runtime(has_vocabulary(data_.modality) ? "a sentence of {} words"
                                                                                         : "a sequence of {} steps"),
                                             data_.length(longest))
                               : "this example";
  require_memory_on(model.tensor_options().device(), copies * model.footprint(length(longest)),
                    fmt::format("{}:{}: {}{}", data_.name, data_.lines[longest], what,
                                copies > 1 ? ", with its batch and its samples," : ""));
}

}  // namespace lvzoo
