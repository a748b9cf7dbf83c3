#include <lvzoo/train/data/parsing/cells.h>
#include <lvzoo/train/data/parsing/messages.h>
#include <lvzoo/train/data/parsing/unicode.h>
#include <lvzoo/train/data/tables/columns.h>

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

namespace lvzoo {
namespace {

// Row numbers, as pandas and R write them.
bool is_index_name(std::string_view name) {
  const std::string folded = fold_name(name);
  return folded.empty() || folded.starts_with("unnamed: ") || folded == "index" || folded == "id";
}

// Puts the model's columns in its own order. If some are named otherwise, all go by position if the user chose them,
// or if none has moved and names say little: for bits, and where either side only counts its columns.
void match_known(const Row& header, const ReadOptions& options, const std::string& file, std::vector<size_t>& values) {
  std::multimap<std::string, size_t> places;
  for (size_t column = 0; column < header.extent(); ++column) {
    if (options.columns.empty() || std::ranges::count(values, column) > 0)
      places.emplace(fold_name(header[column]), column);
  }
  std::vector<size_t> found;
  std::optional<std::string> absent;
  for (const std::string& name : options.known.columns) {
    const auto [place, end] = places.equal_range(fold_name(name));
    if (std::distance(place, end) > 1) find_column(header, name, file);  // refuses
    if (place != end) found.push_back(place->second);
    if (place == end && !absent) absent = name;
  }
  if (!absent) values = found;
  if (!absent || !options.columns.empty()) return;
  const bool names_say_little = options.modality.value_or(Modality::Bits) == Modality::Bits ||
                                are_default_names(options.known.columns) ||
                                are_default_names(distinct_names(header, values));
  const auto stays_in_place = [&](size_t column) {
    const auto place = static_cast<size_t>(std::ranges::find(values, column) - values.begin());
    return place < options.known.columns.size() && fold_name(options.known.columns[place]) == fold_name(header[column]);
  };
  if (names_say_little && std::ranges::all_of(found, stays_in_place)) return;
  refuse(file, header.line(),
         fmt::format("the model's column {} is not among the columns {}; if they are named otherwise here, give them "
                     "in order with --columns",
                     excerpt(*absent), list_cells(header)));
}

}  // namespace

Row header_of(const RawTable& table) {
  std::vector<std::string> names(table.columns.size());
  std::ranges::transform(table.columns, names.begin(), &RawColumn::name);
  return {std::max<int64_t>(1, table.header_line), names};
}

std::vector<std::string> listed_columns(std::string_view list) {
  const Row row({1, std::string(list)}, ',');
  std::vector<std::string> names;
  names.reserve(row.extent());
  for (size_t i = 0; i < row.extent(); ++i) names.emplace_back(row[i]);
  return names;
}

std::vector<size_t> asked_columns(const Row& header, std::string_view flag, const std::string& list,
                                  const std::string& file) {
  const auto place = [&](const std::string& name) { return find_chosen_column(header, flag, name, file).value(); };
  std::vector<size_t> chosen;
  for (const std::string& name : listed_columns(list)) {
    const size_t colon = name.find(':');
    if (name.empty()) continue;
    if (colon == std::string::npos || colon == 0 || colon + 1 == name.size() || !header.find(name).empty()) {
      chosen.push_back(place(name));
      continue;
    }
    for (size_t column = place(name.substr(0, colon)), last = place(name.substr(colon + 1)); column <= last; ++column)
      chosen.push_back(column);
  }
  if (std::set(chosen.begin(), chosen.end()).size() < chosen.size())
    refuse(file, header.line(), fmt::format("{} names a column twice", flag));
  return chosen;
}

std::vector<std::string> distinct_names(const Row& header, const std::vector<size_t>& columns) {
  std::vector<std::string> names;
  std::set<std::string> seen{""};
  for (const size_t column : columns) {
    if (!seen.insert(fold_name(header[column])).second) return {};
    names.emplace_back(header[column]);
  }
  return names;
}

// The space tells a comment from a row that begins with a spreadsheet's #N/A.
bool is_table_comment(const Line& line) { return line.text.starts_with("# "); }

// The first that splits half of the lines. Commas come last because they can be decimal.
char find_separator(Lines& lines) {
  for (const char separator : {'\t', ';', ','}) {
    size_t seen = 0;
    size_t split = 0;
    for (size_t i = 0; i < kLinesForLayout && lines.peek(i) != nullptr; ++i) {
      const Line& line = *lines.peek(i);
      if (is_table_comment(line)) continue;
      ++seen;
      split += Row({line.number, std::string(trim(line.text))}, separator).size() > 1;
    }
    if (split > 0 && 2 * split >= seen) return separator;
  }
  return kAnySpaces;
}

bool names_a_column(const Row& row, const ReadOptions& options) {
  std::vector<std::string> names = listed_columns(options.columns);
  names.insert(names.end(),
               {options.label_column.empty() ? "label" : options.label_column, options.sequence_column,
                options.id_column, options.time_column == "none" ? "" : options.time_column, kListedSequence});
  if (!options.known.columns.empty() && !parse_number(options.known.columns.front()))
    names.push_back(options.known.columns.front());
  return std::ranges::any_of(names, [&](const std::string& name) {
    return !name.empty() &&
           (!row.find(name).empty() || (name.find(':') > 0 && !row.find(name.substr(0, name.find(':'))).empty()));
  });
}

bool are_default_names(const std::vector<std::string>& names) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i] != std::to_string(i) && names[i] != fmt::format("x{}", i)) return false;
  }
  return true;
}

TableColumns choose_columns(const Row& first, bool is_header, const ReadOptions& options, const std::string& file) {
  TableColumns columns{
      .count = is_header ? first.extent()
                         : std::max(first.extent(), std::min<size_t>(first.size(), options.width.value_or(0)))};
  size_t start = 0;
  if (is_header) {
    columns.label = find_label_column(first, options.label_column, file);
    columns.id = find_chosen_column(first, "--id-column", options.id_column, file);
    columns.sequence = find_column(first, kListedSequence, file);
    if (!columns.sequence)
      columns.sequence = find_chosen_column(first, "--sequence-column", options.sequence_column, file);
    while (start < columns.count && is_index_name(first[start])) ++start;
  } else if (!options.columns.empty() || !options.sequence_column.empty()) {
    refuse(file, first.line(), "--columns and --sequence-column need a header that holds those names");
  }
  for (size_t column = start; column < columns.count; ++column) {
    if (column != columns.label && column != columns.id && column != columns.sequence) columns.values.push_back(column);
  }
  if (!is_header) return columns;
  if (!options.columns.empty()) columns.values = asked_columns(first, "--columns", options.columns, file);
  if (!options.known.columns.empty()) match_known(first, options, file, columns.values);
  columns.names = distinct_names(first, columns.values);
  return columns;
}

std::string_view label_in(const Row& row, size_t column, const ReadOptions& options) {
  return is_missing(row[column], options.missing) ? "" : row[column];
}

void refuse_missing(const std::string& file, const Row& row, size_t column) {
  refuse(file, row.line(),
         fmt::format("the cell in column {} is {}{}", column + 1, row[column].empty() ? "empty" : excerpt(row[column]),
                     kCannotSumOut));
}

}  // namespace lvzoo
