#include <lvzoo/train/data/formats/numbers/values_builder.h>
#include <lvzoo/train/data/parsing/messages.h>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace lvzoo {
namespace {

void require_valid(double value, ValueKind kind, const std::string& file, int64_t line) {
  constexpr double kLargest = 1e30;
  if (std::abs(value) > kLargest)
    refuse(file, line, fmt::format("the value {} is out of range: it must be finite, and within 1e30 of 0", value));
  if (const ValueTraits& traits = traits_of(kind); traits.admits != nullptr && !traits.admits(value))
    refuse(file, line, fmt::format("the value {} is not {}", value, traits.rule));
}

}  // namespace

ValuesBuilder::ValuesBuilder(const std::string& name, int64_t line, int64_t width, const ReadOptions& options)
    : data_{.name = name, .modality = options.modality.value(), .width = width},
      allows_missing_(options.allows_missing) {
  if (width == 0) refuse(name, line, "the examples have no values");
  if (options.width.value_or(width) != width) refuse_width(name, line, width, *options.width);
}

// Columns are made as their first cells come, since a damaged header may claim any width.
DataColumn& ValuesBuilder::next_column() {
  place_ = (place_ + 1) % data_.width;
  if (place_ == std::ssize(data_.columns)) data_.columns.push_back({data_.modality.values});
  return data_.columns[place_];
}

void ValuesBuilder::add_number(double value, int64_t line) {
  const ValueKind kind = data_.modality.values;
  if (std::isnan(value) && !allows_missing_) refuse(data_.name, line, fmt::format("a value is NaN{}", kCannotSumOut));
  if (!std::isnan(value) && kind == ValueKind::Class) return add_level(fmt::to_string(value));
  if (!std::isnan(value)) require_valid(value, kind, data_.name, line);
  next_column().cells.push_back(value);
}

void ValuesBuilder::add_level(std::string_view level) {
  DataColumn& column = next_column();
  levels_.resize(data_.columns.size());
  held_for_levels_ -= levels_[place_].held_bytes();
  column.cells.push_back(levels_[place_].id(normal_label(level)));
  held_for_levels_ += levels_[place_].held_bytes();
}

void ValuesBuilder::end_row(int64_t line, std::string_view sequence) {
  if (is_sequence(data_.modality))
    sequence_of_row_.push_back(sequences_.id(sequence.empty() ? "" : normal_label(sequence)));
  if (!is_sequence(data_.modality) || sequence_of_row_.back() == data_.size()) data_.lines.push_back(line);
  check_memory(data_, labels.held_bytes() + held_for_levels_ + sequences_.held_bytes(), line);
}

// A sequence takes the first label among its rows.
void ValuesBuilder::gather_sequences() {
  std::vector<int64_t> order(sequence_of_row_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int64_t row) { return sequence_of_row_[row]; });
  for (DataColumn& column : data_.columns) {
    const std::vector<double> by_row = column.cells;
    std::ranges::transform(order, column.cells.begin(), [&](int64_t row) { return by_row[row]; });
  }
  const std::vector<int32_t> row_labels = data_.labels.ids;
  data_.offsets.assign(data_.size() + 1, 0);
  data_.tags.names = data_.labels.names;
  data_.labels.ids.assign(row_labels.empty() ? 0 : data_.size(), -1);
  for (const int64_t row : order) {
    const int32_t sequence = sequence_of_row_[row];
    ++data_.offsets[sequence + 1];
    if (row_labels.empty()) continue;
    data_.tags.ids.push_back(row_labels[row]);
    if (data_.labels.ids[sequence] < 0) data_.labels.ids[sequence] = row_labels[row];
  }
  std::partial_sum(data_.offsets.begin(), data_.offsets.end(), data_.offsets.begin());
  if (data_.source.format != Source::Format::Table) return;
  data_.source.record_of = std::move(order);
  data_.source.sequences = sequences_.finish();
  if (data_.source.sequences.front().empty()) data_.source.sequences.clear();
}

Dataset ValuesBuilder::finish(Source source) {
  if (data_.lines.empty()) refuse(data_.name, 1, kNoExamples);
  for (size_t i = 0; i < levels_.size(); ++i) data_.columns[i].levels = levels_[i].finish();
  data_.labels = labels.finish();
  data_.source = std::move(source);
  if (is_sequence(data_.modality)) gather_sequences();
  return std::move(data_);
}

}  // namespace lvzoo
