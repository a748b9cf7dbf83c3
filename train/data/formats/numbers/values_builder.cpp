#include <lvzoo/train/data/formats/numbers/values_builder.h>
#include <lvzoo/train/data/parsing/messages.h>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace lvzoo {
namespace {

// What is wrong with a value of this kind, if anything.
const char* fault_of(double value, ValueKind kind) {
  constexpr double kLargest = 1e30;
  if (std::abs(value) > kLargest) return "is out of range: it must be finite, and within 1e30 of 0";
  if (kind == ValueKind::Bit && value != 0 && value != 1) return "is not 0 or 1, as --emission bernoulli needs";
  if (kind == ValueKind::Count && (value < 0 || value != std::floor(value)))
    return "is not a whole number from 0, as --emission poisson needs";
  return nullptr;
}

}  // namespace

ValuesBuilder::ValuesBuilder(const std::string& name, int64_t line, int64_t width, const ReadOptions& options)
    : data_{.name = name, .modality = options.modality.value(), .width = width},
      allows_missing_(options.allows_missing) {
  if (width == 0) refuse(name, line, "the examples have no values");
  if (options.width.value_or(width) != width) refuse_width(name, line, width, *options.width);
}

void ValuesBuilder::add_number(double value, int64_t line) {
  const ValueKind kind = traits_of(data_.modality).values;
  if (std::isnan(value)) {
    if (!allows_missing_) refuse(data_.name, line, fmt::format("a value is NaN{}", kCannotSumOut));
  } else if (kind == ValueKind::Class) {
    value = levels_.id(fmt::to_string(value));
  } else if (const char* fault = fault_of(value, kind)) {
    refuse(data_.name, line, fmt::format("the value {} {}", value, fault));
  }
  data_.values.push_back(value);
}

void ValuesBuilder::add_level(std::string_view level) { data_.values.push_back(levels_.id(normal_label(level))); }

void ValuesBuilder::end_row(int64_t line, std::string_view sequence) {
  if (is_sequence(data_.modality))
    sequence_of_row_.push_back(sequences_.id(sequence.empty() ? "" : normal_label(sequence)));
  if (!is_sequence(data_.modality) || sequence_of_row_.back() == data_.size()) data_.lines.push_back(line);
  check_memory(data_, labels.held_bytes() + levels_.held_bytes() + sequences_.held_bytes(), line);
}

// A sequence takes the first label among its rows.
void ValuesBuilder::gather_sequences() {
  std::vector<int64_t> order(sequence_of_row_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int64_t row) { return sequence_of_row_[row]; });
  const std::vector<double> by_row = std::exchange(data_.values, {});
  const std::vector<int32_t> row_labels = data_.labels.ids;
  data_.values.reserve(by_row.size());
  data_.offsets.assign(data_.size() + 1, 0);
  data_.tags.names = data_.labels.names;
  data_.labels.ids.assign(row_labels.empty() ? 0 : data_.size(), -1);
  for (const int64_t row : order) {
    const int32_t sequence = sequence_of_row_[row];
    ++data_.offsets[sequence + 1];
    data_.values.insert(data_.values.end(), by_row.begin() + row * data_.width,
                        by_row.begin() + (row + 1) * data_.width);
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
  data_.words = levels_.finish();
  data_.labels = labels.finish();
  data_.source = std::move(source);
  if (is_sequence(data_.modality)) gather_sequences();
  return std::move(data_);
}

}  // namespace lvzoo
