#include <lvzoo/train/data/formats/builders.h>
#include <lvzoo/train/data/formats/number_table.h>
#include <lvzoo/train/data/parsing/messages.h>
#include <lvzoo/train/data/parsing/row.h>
#include <lvzoo/train/data/parsing/unicode.h>

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <vector>

namespace lvzoo {
namespace {

constexpr size_t kLinesForLayout = 30;
constexpr size_t kLinesForModality = 1000;

std::optional<double> parse_decimal(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

std::optional<double> parse_number(std::string_view cell) {
  if (cell.size() == 1 && cell[0] >= '0' && cell[0] <= '9') return cell[0] - '0';
  if (const std::optional<double> value = parse_decimal(cell)) return value;
  std::string spelling = to_lower(cell);
  if (spelling == "true" || spelling == "false") return spelling == "true" ? 1 : 0;
  // A comma that survived splitting is a decimal comma.
  std::ranges::replace(spelling, ',', '.');
  return parse_decimal(spelling);
}

std::vector<double> numbers_in(const Row& row) {
  std::vector<double> numbers;
  for (size_t column = 0; column < row.size(); ++column) {
    if (const std::optional<double> number = parse_number(row[column])) numbers.push_back(*number);
  }
  return numbers;
}

// The space tells a comment from a row that begins with a spreadsheet's #N/A.
bool is_comment(const Line& line) { return line.text.starts_with("# "); }

// The first that splits half of the lines. Commas come last because they can be decimal.
char find_separator(Lines& lines) {
  for (const char separator : {'\t', ';', ','}) {
    size_t seen = 0;
    size_t split = 0;
    for (size_t i = 0; i < kLinesForLayout && lines.peek(i) != nullptr; ++i) {
      const Line& line = *lines.peek(i);
      if (is_comment(line)) continue;
      ++seen;
      split += Row({line.number, std::string(trim(line.text))}, separator).size() > 1;
    }
    if (split > 0 && 2 * split >= seen) return separator;
  }
  return kAnySpaces;
}

// Whether a row can be a header: its cells are words, or they count the columns as pandas' default names do.
bool could_be_names(const Row& row, const ReadOptions& options) {
  if (!row.find(options.label_column.empty() ? "label" : options.label_column).empty()) return true;
  const std::vector<double> numbers = numbers_in(row);
  if (numbers.empty()) return true;
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (numbers[i] != static_cast<double>(i) + (numbers[0] == 1 ? 1 : 0)) return false;
  }
  return numbers.size() >= (row[0].empty() ? 2 : 3);
}

// Row numbers, as pandas and R write them.
bool is_index_name(std::string_view name) {
  const std::string folded = fold_name(name);
  return folded.empty() || folded.starts_with("unnamed: ") || folded == "index" || folded == "id";
}

struct Columns {
  size_t count = 0;
  std::vector<size_t> values;
  std::optional<size_t> label;
};

Columns read_columns(Lines& lines, const NumberLayout& layout, const ReadOptions& options) {
  const Row first(*lines.peek(0), layout.separator);
  Columns columns;
  columns.count = first.extent();
  size_t start = 0;
  if (layout.has_header) {
    lines.next();
    columns.label = find_label_column(first, options.label_column, lines.name());
    while (start < columns.count && is_index_name(first[start])) ++start;
  }
  for (size_t column = start; column < columns.count; ++column) {
    if (column != columns.label) columns.values.push_back(column);
  }
  return columns;
}

[[noreturn]] void refuse_cell(const std::string& file, const Row& row, size_t column) {
  if (row[column].empty()) refuse(file, row.line(), fmt::format("the cell in column {} is empty", column + 1));
  refuse(
      file, row.line(),
      fmt::format(
          "{} in column {} is not a number; in a table of 0s and 1s only the label column may hold text, and a table "
          "of sentences needs a model of text and --text-column",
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
    if (is_comment(*lines.peek(i))) continue;
    Row row(*lines.peek(i), separator);
    const bool names = could_be_names(row, options);
    if (!names && 2 * numbers_in(row).size() >= row.filled()) {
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

bool is_plainly_numbers(Lines& lines, const NumberLayout& layout) {
  const bool spaced = layout.separator == kAnySpaces;
  if (spaced && layout.has_header) return false;
  const size_t first = layout.titles + (layout.has_header ? 1 : 0);
  const size_t width = Row(*lines.peek(layout.titles), layout.separator).extent();
  for (size_t i = first; i < kLinesForModality && lines.peek(i) != nullptr; ++i) {
    const Row row(*lines.peek(i), layout.separator);
    const std::vector<double> numbers = numbers_in(row);
    if (numbers.size() + (layout.has_header ? 1 : 0) < row.filled()) return false;
    const auto is_bit = [](double number) { return number == 0 || number == 1; };
    if (spaced && (numbers.size() != width || !std::ranges::all_of(numbers, is_bit))) return false;
  }
  return true;
}

Dataset read_number_table(Lines& lines, const NumberLayout& layout, const ReadOptions& options) {
  for (size_t i = 0; i < layout.titles; ++i) lines.next();
  const int64_t first_line = lines.peek(0)->number;
  const Columns columns = read_columns(lines, layout, options);
  BitsBuilder builder(lines.name(), first_line, std::ssize(columns.values), options);
  while (const std::optional<Row> row = next_row(lines, layout.separator, columns.count)) {
    for (const size_t column : columns.values) {
      const std::optional<double> value = parse_number((*row)[column]);
      if (!value) refuse_cell(lines.name(), *row, column);
      builder.add_value(*value, row->line());
    }
    if (columns.label) builder.labels.add((*row)[*columns.label]);
    builder.end_example(row->line());
  }
  return builder.finish();
}

}  // namespace lvzoo
