#include <lvzoo/train/data/formats/numbers/columns.h>
#include <lvzoo/train/data/formats/numbers/value_table.h>
#include <lvzoo/train/data/formats/numbers/values_builder.h>
#include <lvzoo/train/data/formats/source.h>
#include <lvzoo/train/data/parsing/cells.h>
#include <lvzoo/train/data/parsing/messages.h>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace lvzoo {
namespace {

// The first lines, split into cells.
struct Glance {
  char separator;
  std::vector<Row> rows;
};

Glance glance_at(Lines& lines) {
  while (lines.peek(1) != nullptr && is_table_comment(*lines.peek(0))) lines.next();
  const auto split_by = [&](char separator) {
    Glance glance{separator};
    for (size_t i = 0; i < kLinesForLayout && lines.peek(i) != nullptr; ++i)
      glance.rows.emplace_back(*lines.peek(i), separator);
    return glance;
  };
  const Glance found = split_by(find_separator(lines));
  // The name of a single column may hold spaces.
  return found.separator == kAnySpaces && found.rows.back().size() == 1 ? split_by(kOneColumn) : found;
}

size_t count_cells(const Row& row, auto has_property) {
  size_t count = 0;
  for (size_t column = 0; column < row.size(); ++column) count += has_property(column) ? 1 : 0;
  return count;
}

// pandas names columns 0, 1, 2, ..., which in a narrow table of whole numbers may as well be a row.
bool is_numbering(const Row& row, ValueKind kind) {
  const size_t start = row[0].empty() ? 1 : 0;
  const size_t in_order = count_cells(row, [&](size_t i) { return i >= start && row[i] == std::to_string(i - start); });
  return in_order == row.size() - start && in_order >= (kind == ValueKind::Real ? 2 : 6);
}

// Where the table begins among the first rows, and whether with a header. What lies above is a title.
std::pair<size_t, bool> find_start(const std::vector<Row>& rows, const ReadOptions& options) {
  const ValueKind kind = options.modality.value().values;
  const auto named = std::ranges::find_if(rows, [&](const Row& row) { return names_a_column(row, options); });
  if (named != rows.end()) return {named - rows.begin(), true};
  size_t first = 0;
  while (first + 1 < rows.size() && rows[first].filled() <= 1 && rows.back().filled() > 1 &&
         rows[first].size() < rows.back().size())
    ++first;
  for (size_t i = first; i + 1 < rows.size() && kind != ValueKind::Class; ++i) {
    if (count_cells(rows[i], [&](size_t column) { return parse_number(rows[i][column]).has_value(); }) > 0) break;
    if (rows[i].filled() > rows[first].filled()) first = i;
  }
  const Row& row = rows[first];
  if (is_numbering(row, kind)) return {first, true};
  // A name is no number, and does not recur in its column as a level does.
  const size_t names = count_cells(row, [&](size_t column) {
    const auto same = [&](const Row& other) { return column < other.size() && other[column] == row[column]; };
    return !is_missing(row[column], options.missing) && !parse_number(row[column]) &&
           std::ranges::count_if(rows, same) == 1;
  });
  return {first, 2 * names > row.filled()};
}

// Such as 1,234 where commas also separate the cells.
bool may_group_thousands(std::string_view cell, char separator) {
  return separator == ',' && cell.size() > 4 && cell[cell.size() - 4] == ',' && !cell.starts_with("0,") &&
         !cell.starts_with("-0,");
}

class ValueTable {
 public:
  ValueTable(Lines& lines, const ReadOptions& options, const Glance& glance, const Row& first, bool is_header)
      : lines_(lines),
        options_(options),
        separator_(glance.separator),
        columns_(choose_columns(first, is_header, with_width_of(glance, is_header, options), lines.name())),
        builder_(lines.name(), first.line(), std::ssize(columns_.values), options),
        source_(table_source(first, is_header, options)) {
    for (size_t i = 1; i < glance.rows.size(); ++i)
      line_spacing_ = std::min(line_spacing_, glance.rows[i].line() - glance.rows[i - 1].line());
  }

  // An empty row between others is one whose values are all missing, and so is a blank line in a series of one column.
  Dataset read() {
    std::vector<int64_t> empty_rows;
    const bool one_column_series = columns_.count == 1 && is_sequence(options_.modality.value());
    int64_t previous = 0, total_line = 0;
    while (std::optional<Line> line = lines_.next()) {
      if (is_table_comment(*line)) continue;
      const Row row(std::move(*line), separator_, &lines_);
      const int64_t blank_lines = previous > 0 && one_column_series ? (row.line() - previous) / line_spacing_ - 1 : 0;
      for (int64_t blank = 1; blank <= blank_lines; ++blank) empty_rows.push_back(previous + blank * line_spacing_);
      previous = row.line();
      if (row.extent() == 0) {
        if (!columns_.sequence) empty_rows.push_back(row.line());
        continue;
      }
      for (const int64_t empty : std::exchange(empty_rows, {}))
        add(Row({empty, std::string(columns_.count, ',')}, ','));
      require_width(row, columns_.count, lines_.name());
      add(row);
      total_line = lines_.peek(0) == nullptr && !row.find("total").empty() ? row.line() : 0;
    }
    Dataset data = builder_.finish(std::move(source_));
    data.column_names = columns_.names;
    if (total_line > 0)
      data.notes.push_back(
          fmt::format("line {} says Total, and is read as data; delete it if it is a sum", total_line));
    return data;
  }

 private:
  // With no header, the first row may end in missing values.
  static ReadOptions with_width_of(const Glance& glance, bool is_header, ReadOptions options) {
    if (!is_header) options.width = std::ranges::max(glance.rows, {}, &Row::extent).extent();
    return options;
  }

  void add(const Row& row) {
    for (const size_t column : columns_.values) add_cell(row, column);
    if (columns_.label) builder_.labels.add(label_in(row, *columns_.label, options_));
    if (columns_.sequence && row[*columns_.sequence].empty())
      refuse(lines_.name(), row.line(), "the cell in the sequence column is empty");
    builder_.end_row(row.line(), columns_.sequence ? row[*columns_.sequence] : "");
    keep_record(row, columns_.id, source_);
  }

  void add_cell(const Row& row, size_t column) {
    const std::string_view cell = row[column];
    if (is_missing(cell, options_.missing)) {
      if (!options_.allows_missing) refuse_missing(lines_.name(), row, column);
      builder_.add_number(NAN, row.line());
    } else if (options_.modality.value().values == ValueKind::Class) {
      builder_.add_level(cell);
    } else if (const std::optional<double> number = parse_number(cell); !number) {
      refuse(
          lines_.name(), row.line(),
          fmt::format(
              "{} in column {} is not a number; choose the columns to model with --columns, or mark it with --missing",
              excerpt(cell), column + 1));
    } else if (may_group_thousands(cell, separator_)) {
      refuse(lines_.name(), row.line(),
             fmt::format("the comma in {} may be decimal or may group thousands; write the number with a point or "
                         "without the comma",
                         excerpt(cell)));
    } else {
      builder_.add_number(*number, row.line());
    }
  }

  Lines& lines_;
  const ReadOptions& options_;
  char separator_;
  TableColumns columns_;
  ValuesBuilder builder_;
  Source source_;
  int64_t line_spacing_ = 2;  // some programs end each line twice
};

}  // namespace

Dataset read_value_table(Lines& lines, const ReadOptions& options) {
  const Glance glance = glance_at(lines);
  const auto [first, is_header] = find_start(glance.rows, options);
  for (size_t i = 0; i < first + (is_header ? 1 : 0); ++i) lines.next();
  return ValueTable(lines, options, glance, glance.rows[first], is_header).read();
}

}  // namespace lvzoo
