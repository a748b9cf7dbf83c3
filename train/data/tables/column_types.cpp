#include <lvzoo/core/error.h>
#include <lvzoo/train/data/parsing/cells.h>
#include <lvzoo/train/data/parsing/messages.h>
#include <lvzoo/train/data/tables/column_types.h>
#include <lvzoo/train/data/tables/columns.h>
#include <lvzoo/train/data/tables/levels.h>
#include <lvzoo/train/data/tables/times.h>

#include <fmt/format.h>

#include <regex>
#include <set>

namespace lvzoo {
namespace {

constexpr size_t kMostCodes = 10;  // more distinct numbers than this are quantities
constexpr int64_t kFewestRowsToTell = 8;

bool is_whole(double value) { return std::isnan(value) || value == std::floor(value); }

// It stops counting above `most`.
size_t distinct_among(const std::vector<double>& values, size_t most) {
  std::set<double> seen;
  for (size_t i = 0; i < values.size() && seen.size() <= most; ++i) {
    if (!std::isnan(values[i])) seen.insert(values[i]);
  }
  return seen.size();
}

int64_t present_among(const std::vector<double>& values) {
  return std::ranges::count_if(values, [](double value) { return !std::isnan(value); });
}

// Whether each value is one more than the last in its sequence.
bool counts_rows(const std::vector<double>& values, const std::vector<int32_t>& sequences) {
  std::unordered_map<int32_t, double> last;
  for (size_t row = 0; row < values.size(); ++row) {
    if (std::isnan(values[row])) continue;
    const auto [previous, is_first] = last.try_emplace(sequences.empty() ? 0 : sequences[row], values[row]);
    if (!is_whole(values[row]) || (!is_first && std::exchange(previous->second, values[row]) + 1 != values[row]))
      return false;
  }
  return present_among(values) - std::ssize(last) >= kFewestRowsToTell;
}

bool repeats_in_a_sequence(const std::vector<double>& values, const std::vector<int32_t>& sequences) {
  std::set<std::pair<int32_t, double>> seen;
  for (size_t row = 0; row < values.size(); ++row) {
    if (!std::isnan(values[row]) && !seen.emplace(sequences[row], values[row]).second) return true;
  }
  return false;
}

}  // namespace

ColumnTypes::ColumnTypes(const RawTable& table, const ReadOptions& options)
    : table_(table), options_(options), numbers_(numbers_of(table, options)), asked_(table.columns.size()) {
  for (const std::string& item : listed_columns(options.column_types)) {
    const size_t equals = item.rfind('=');
    const auto* kind = std::ranges::find(kValueTraits, item.substr(equals + 1), &ValueTraits::emission);
    if (equals == std::string::npos || equals + 1 == item.size() || kind == kValueTraits.end()) {
      throw InputError(
          fmt::format("--column-types takes NAME=gaussian, poisson, bernoulli or categorical, not {}", excerpt(item)));
    }
    // A trained model knows its types, whatever its columns are called here.
    if (options.width) continue;
    for (const size_t column : asked_columns(header_of(table), "--column-types", item.substr(0, equals), table.name))
      asked_[column] = static_cast<ValueKind>(kind - kValueTraits.begin());
  }
}

std::optional<ValueKind> ColumnTypes::asked_kind(size_t column) const { return asked_[column]; }

std::optional<std::string> ColumnTypes::why_numbers_are_left_out(size_t column,
                                                                 const std::vector<int32_t>& sequences) const {
  static const std::regex name_of_id("(.*[^A-Za-z])?[Ii][Dd]|.*[a-z](Id|ID)");
  const std::vector<double>& values = numbers_[column].values;
  const std::string& name = table_.columns[column].name;
  if (counts_rows(values, {}) || counts_rows(values, sequences)) return "it rises by 1 in each row, as an index does";
  if (!std::ranges::all_of(values, is_whole)) return std::nullopt;
  if (name.size() < 100 && std::regex_match(name, name_of_id)) return "it holds ids";
  if (!sequences.empty() && is_name_of_time(name) && !repeats_in_a_sequence(values, sequences)) return "it holds times";
  return std::nullopt;
}

std::optional<std::string> ColumnTypes::why_left_out(size_t column, const std::vector<int32_t>& sequences) const {
  constexpr int64_t kFewestIds = 16, kMostLevels = 1000;
  const Numbers& numbers = numbers_[column];
  if (asked_[column] || table_.origin == RawTable::Origin::Array) return std::nullopt;
  const bool decides = options_.modality.value().values == ValueKind::Mixed;
  if (numbers.words == 0) {
    const size_t distinct = distinct_among(numbers.values, 1);
    if (distinct == 0) return "it is empty";
    if (decides && distinct == 1 && table_.rows() >= kFewestRowsToTell && !holds_only_bits(column))
      return "it never changes";
    return why_numbers_are_left_out(column, sequences);
  }
  if (!date_readings(table_, table_.columns[column], options_).empty()) return "it holds dates or times";
  // Numbers with a few words among them are refused, and not left out.
  if (present_among(numbers.values) > numbers.words) return std::nullopt;
  constexpr int64_t kRowsToShowClasses = 10000;
  const int64_t early =
      std::ssize(distinct_cells(table_.columns[column], std::min(table_.rows(), kRowsToShowClasses)).levels);
  if (early > 1 && early < kFewestIds) return std::nullopt;
  const DataColumn cells = distinct_cells(table_.columns[column], table_.rows());
  const int64_t levels = std::ssize(cells.levels);
  if (decides && levels == 1 && table_.rows() >= kFewestRowsToTell && !holds_only_bits(column))
    return "it never changes";
  if (levels >= kFewestIds && (2 * levels > present_among(cells.cells) || (decides && levels > kMostLevels))) {
    const auto has_space = [](const std::string& level) { return level.find(' ') != std::string::npos; };
    return 2 * std::ranges::count_if(cells.levels, has_space) > levels ? "it holds names or free text" : "it holds ids";
  }
  return std::nullopt;
}

ValueKind ColumnTypes::likely_kind(size_t column, bool numbers_are_real) const {
  constexpr int64_t kRowsForACode = 3;
  const Numbers& numbers = numbers_[column];
  if (table_.origin != RawTable::Origin::File && table_.columns[column].is_text()) return ValueKind::Class;
  const size_t distinct = distinct_among(numbers.values, kMostCodes);
  const int64_t present = present_among(numbers.values);
  const bool are_codes = distinct <= kMostCodes && std::ranges::all_of(numbers.values, is_whole);
  if (numbers.words > 0) return are_codes || numbers.words >= present ? ValueKind::Class : ValueKind::Real;
  return are_codes && !numbers_are_real && present >= kRowsForACode * static_cast<int64_t>(distinct) ? ValueKind::Class
                                                                                                     : ValueKind::Real;
}

bool ColumnTypes::holds_only_bits(size_t column) const {
  const std::vector<double>& values = numbers_[column].values;
  for (int64_t row = 0; row < table_.rows(); ++row) {
    const bool is_word = numbers_[column].words > 0 && std::isnan(values[row]) &&
                         !is_missing_number(table_, table_.columns[column][row], options_);
    const double value = is_word ? parse_number(table_.columns[column][row]).value_or(2) : values[row];
    if (value != 0 && value != 1 && !std::isnan(value)) return false;
  }
  return true;
}

void ColumnTypes::refuse_cell(size_t column, int64_t row, const std::string& cause) const {
  const RawColumn& raw = table_.columns[column];
  refuse(table_.name, table_.lines[row],
         fmt::format("{} in {} {}", excerpt(raw.text(row)),
                     table_.header_line > 0 ? "the column " + excerpt(raw.name) : fmt::format("column {}", column + 1),
                     cause));
}

std::vector<double> ColumnTypes::quantities(size_t column) const {
  const Numbers& numbers = numbers_[column];
  if (numbers.ambiguous)
    refuse_cell(column, *numbers.ambiguous,
                "may have decimals or may group thousands; give --decimal point or --decimal comma");
  std::vector<double> values = numbers.values;
  for (int64_t row = numbers.first_word; row < table_.rows() && numbers.words > 0; ++row) {
    const std::string_view cell = table_.columns[column][row];
    if (!std::isnan(values[row]) || is_missing_number(table_, cell, options_)) continue;
    if (is_number(cell)) refuse_cell(column, row, "has another decimal mark than the rest of the column");
    const std::optional<double> truth = parse_number(cell);
    if (!truth)
      refuse_cell(column, row,
                  "is not a number; mark it with --missing, or choose the columns with --columns or --column-types");
    values[row] = *truth;
  }
  return values;
}

DataColumn ColumnTypes::read(size_t column, ValueKind kind, const std::vector<std::string>& known_levels) const {
  if (kind == ValueKind::Class) return classes_of(table_, table_.columns[column], known_levels, options_);
  DataColumn typed{kind, quantities(column)};
  const ValueTraits& traits = traits_of(kind);
  for (int64_t row = 0; row < table_.rows(); ++row) {
    const double value = typed.cells[row];
    if (std::abs(value) > kLargestCell)
      refuse_cell(column, row, "is out of range: it must be finite, and within 1e30 of 0");
    if (traits.admits != nullptr && !std::isnan(value) && !traits.admits(value))
      refuse_cell(column, row, fmt::format("is not {}, as {} needs", traits.rule, traits.emission));
  }
  return typed;
}

std::vector<std::vector<double>> ColumnTypes::times(size_t column) const {
  if (numbers_[column].words == 0) return {numbers_[column].values};
  return date_readings(table_, table_.columns[column], options_);
}

}  // namespace lvzoo
