#include <lvzoo/train/data/formats/builders.h>
#include <lvzoo/train/data/formats/numbers/number_table.h>
#include <lvzoo/train/data/formats/source.h>
#include <lvzoo/train/data/parsing/cells.h>
#include <lvzoo/train/data/parsing/messages.h>
#include <lvzoo/train/data/parsing/row.h>
#include <lvzoo/train/data/parsing/unicode.h>
#include <lvzoo/train/data/tables/columns.h>

#include <fmt/format.h>

#include <algorithm>
#include <vector>

namespace lvzoo {
namespace {

constexpr size_t kLinesForModality = 1000;

std::vector<double> numbers_in(const Row& row) {
  std::vector<double> numbers;
  for (size_t column = 0; column < row.size(); ++column) {
    if (const std::optional<double> number = parse_number(row[column])) numbers.push_back(*number);
  }
  return numbers;
}

// The cells that say in so many words that they are missing.
size_t gaps_in(const Row& row, const ReadOptions& options) {
  size_t gaps = 0;
  for (size_t column = 0; column < row.size(); ++column)
    gaps += !row[column].empty() && is_missing(row[column], options.missing) ? 1 : 0;
  return gaps;
}

// Whether a row can be a header: its cells are words, or they count the columns as pandas' default names do.
bool could_be_names(const Row& row, const ReadOptions& options) {
  if (names_a_column(row, options)) return true;
  const std::vector<double> numbers = numbers_in(row);
  if (numbers.empty()) return gaps_in(row, options) == 0;
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (numbers[i] != static_cast<double>(i) + (numbers[0] == 1 ? 1 : 0)) return false;
  }
  return numbers.size() >= (row[0].empty() ? 2 : 3);
}

[[noreturn]] void refuse_cell(const std::string& file, const Row& row, size_t column) {
  refuse(file, row.line(),
         fmt::format(
             "{} in column {} is not a number; in a table of 0s and 1s only the label column may hold text, unless "
             "--columns leaves it out, and a table of sentences needs a model of text and --text-column",
             excerpt(row[column]), column + 1));
}

}  // namespace

std::optional<NumberLayout> find_number_layout(Lines& lines, const ReadOptions& options) {
  const char separator = find_separator(lines);
  // The header is the fullest line above the numbers, and whatever lies above that is a title.
  std::optional<Row> header;
  size_t header_index = 0;
  bool header_has_names = false;  // if not, it is a first example with bad cells, which must not be skipped
  for (size_t i = 0; i < kLinesForLayout && lines.peek(i) != nullptr; ++i) {
    if (is_table_comment(*lines.peek(i))) continue;
    Row row(*lines.peek(i), separator);
    const bool names = could_be_names(row, options);
    if (!names && (!options.columns.empty() || 2 * (numbers_in(row).size() + gaps_in(row, options)) >= row.filled())) {
      const bool is_wide = header && 2 * header->extent() > row.extent();
      return NumberLayout{separator, is_wide ? header_index : i, is_wide && header_has_names};
    }
    if (row.filled() > (header ? header->filled() : 0)) {
      header = std::move(row);
      header_index = i;
      header_has_names = names;
    }
  }
  return std::nullopt;
}

bool is_plainly_numbers(Lines& lines, const NumberLayout& layout, const ReadOptions& options) {
  const bool spaced = layout.separator == kAnySpaces;
  if (spaced && layout.has_header) return false;
  const size_t first = layout.titles + (layout.has_header ? 1 : 0);
  const size_t width = Row(*lines.peek(layout.titles), layout.separator).extent();
  for (size_t i = first; i < kLinesForModality && lines.peek(i) != nullptr; ++i) {
    const Row row(*lines.peek(i), layout.separator);
    const std::vector<double> numbers = numbers_in(row);
    if (numbers.size() + gaps_in(row, options) + (layout.has_header ? 1 : 0) < row.filled()) return false;
    const auto is_bit = [](double number) { return number == 0 || number == 1; };
    if (spaced && (numbers.size() != width || !std::ranges::all_of(numbers, is_bit))) return false;
  }
  return true;
}

Dataset read_number_table(Lines& lines, const NumberLayout& layout, const ReadOptions& options) {
  for (size_t i = 0; i < layout.titles; ++i) lines.next();
  const int64_t first_line = lines.peek(0)->number;
  const Row first(*lines.peek(0), layout.separator);
  if (layout.has_header) lines.next();
  const TableColumns columns = choose_columns(first, layout.has_header, options, lines.name());
  BitsBuilder builder(lines.name(), first_line, std::ssize(columns.values), options, columns.names);
  Source source = table_source(first, layout.has_header, options);
  while (const std::optional<Row> row = next_row(lines, layout.separator, columns.count)) {
    for (const size_t column : columns.values) {
      const std::string_view cell = (*row)[column];
      const bool plain_bit = (cell == "0" || cell == "1") && options.missing.empty();
      if (!plain_bit && is_missing(cell, options.missing)) {
        if (!options.allows_missing) refuse_missing(lines.name(), *row, column);
        builder.add_missing();
        continue;
      }
      const std::optional<double> value = parse_number(cell);
      if (!value) refuse_cell(lines.name(), *row, column);
      builder.add_value(*value, row->line());
    }
    if (columns.label) builder.labels.add(label_in(*row, *columns.label, options));
    builder.end_example(row->line());
    keep_record(*row, columns.id, source);
  }
  Dataset data = builder.finish();
  data.source = std::move(source);
  return data;
}

}  // namespace lvzoo
