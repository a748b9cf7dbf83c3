#include <lvzoo/train/data/parsing/cells.h>
#include <lvzoo/train/data/parsing/limits.h>
#include <lvzoo/train/data/parsing/messages.h>
#include <lvzoo/train/data/parsing/unicode.h>
#include <lvzoo/train/data/tables/columns.h>
#include <lvzoo/train/data/tables/numbers.h>
#include <lvzoo/train/data/tables/table_file.h>

#include <fmt/format.h>

#include <map>
#include <set>

namespace lvzoo {
namespace {

// The first lines, split into cells.
struct Glance {
  char separator;
  std::vector<Row> rows;
  std::vector<bool> commented;

  // The number of cells that most rows have; of equally common ones, the later.
  size_t width() const {
    std::map<size_t, size_t> votes;
    size_t best = rows.back().size();
    for (size_t i = rows.size(); i-- > 0;) {
      if (!commented[i] && ++votes[rows[i].size()] > votes[best]) best = rows[i].size();
    }
    return best;
  }
};

Glance split_by(Lines& lines, char separator) {
  Glance glance{separator};
  for (size_t i = 0, rows = 0; rows < kLinesForLayout && lines.peek(i) != nullptr; ++i) {
    glance.rows.emplace_back(*lines.peek(i), separator);
    glance.commented.push_back(is_table_comment(*lines.peek(i)));
    rows += glance.commented.back() ? 0 : 1;
  }
  return glance;
}

size_t count_cells(const Row& row, auto has_property) {
  size_t count = 0;
  for (size_t column = 0; column < row.size(); ++column) count += has_property(column) ? 1 : 0;
  return count;
}

size_t numbers_among(const Row& row) {
  return count_cells(row, [&](size_t column) { return is_number(row[column]); });
}

// One name above numbers such as 88,4, whose whole parts do not just count the rows as R's row names do.
bool is_one_column_of_numbers(const Glance& whole, const Glance& split, const ReadOptions& options) {
  const std::span below = std::span(whole.rows).subspan(1);
  const auto holds_number = [&](const Row& row) { return is_number(row[0]) || is_missing(row[0], options.missing); };
  const bool counts = split.rows.size() > 2 && split.rows[1][0] == "1" && split.rows[2][0] == "2" &&
                      split.rows.back()[0] == std::to_string(split.rows.size() - 1);
  return (options.decimal == Decimal::Comma ||
          (split.rows[0].size() == 1 && !is_number(whole.rows[0][0]) && !counts)) &&
         std::ranges::all_of(below, holds_number);
}

Glance glance_at(Lines& lines, const ReadOptions& options) {
  Glance split = split_by(lines, find_separator(lines)), whole = split_by(lines, kOneColumn);
  // The name of a single column may hold spaces.
  if (split.separator == kAnySpaces && split.width() == 1) return whole;
  return split.separator == ',' && is_one_column_of_numbers(whole, split, options) ? whole : split;
}

// pandas names columns 0, 1, 2, ..., which in a narrow table of whole numbers may as well be a row. Years are names
// too.
bool is_numbering(const Row& row, const ReadOptions& options) {
  const size_t start = is_number(row[0]) ? 0 : 1;
  const double first = start < row.extent() ? parse_number(row[start]).value_or(-1) : -1;
  const size_t in_order = count_cells(
      row, [&](size_t i) { return i >= start && row[i] == fmt::to_string(first + static_cast<double>(i - start)); });
  const size_t fewest = first > 0                                                                                  ? 3
                        : options.modality == Modality::Reals || options.modality == sequences_of(ValueKind::Real) ? 2
                                                                                                                   : 6;
  return (first == 0 || (first >= 1800 && first <= 2100)) && in_order == row.extent() - start && in_order >= fewest;
}

// A name is no number, and does not recur in its column as a level does.
bool is_header(std::span<const Row> rows, const ReadOptions& options) {
  const Row& row = rows.front();
  if (names_a_column(row, options) || is_numbering(row, options)) return true;
  const auto is_name = [&](size_t column) {
    const auto same = [&](const Row& other) { return column < other.size() && other[column] == row[column]; };
    return !is_missing(row[column], options.missing) && !is_number(row[column]) &&
           std::ranges::count_if(rows, same) == 1;
  };
  const auto heads_numbers = [&](size_t column) {
    const auto holds_number = [&](const Row& other) { return column < other.size() && is_number(other[column]); };
    return is_name(column) && rows.size() > 1 && std::ranges::all_of(rows.subspan(1), holds_number);
  };
  // With numbers in the row, a stray word is more likely a bad cell than a name.
  return 2 * count_cells(row, is_name) > row.filled() ||
         (count_cells(row, heads_numbers) > 0 && numbers_among(row) == 0);
}

struct Layout {
  size_t first_row = 0;  // among the glance's
  std::vector<std::string> names;
  int64_t header_line = 0;
};

std::vector<std::string> cells_of(const Row& row) {
  std::vector<std::string> cells(row.extent());
  for (size_t i = 0; i < cells.size(); ++i) cells[i] = row[i];
  return cells;
}

// Whatever lies above the header, or above the first full row, is a title.
Layout find_layout(Lines& lines, const Glance& glance, const ReadOptions& options) {
  const std::vector<Row>& rows = glance.rows;
  const size_t width = glance.width();
  const auto is_title = [&](size_t i) {
    if (glance.commented[i]) return true;
    if (names_a_column(rows[i], options) && 2 * rows[i].filled() > width)
      return rows[i].size() + 1 == width && rows[i + 1].extent() == width;
    size_t next = i + 1;
    while (next + 1 < rows.size() && rows[next].filled() == 0) ++next;
    const bool is_sparse = 2 * rows[i].filled() <= rows[next].filled() && numbers_among(rows[i]) == 0 &&
                           is_header(std::span(rows).subspan(next), options);
    const bool has_other_width =
        rows[i].size() != width && (rows[i].extent() < rows[i + 1].extent() || rows[i].extent() > width);
    return rows[i].filled() == 0 ? i == 0 || !options.has_header.has_value()
                                 : is_sparse || (has_other_width && 2 * numbers_among(rows[i]) <= rows[i].filled());
  };
  size_t first = 0;
  while (first + 1 < rows.size() && is_title(first)) ++first;
  if (options.has_header == false) return {first};
  if (is_header(std::span(rows).subspan(first), options)) return {first + 1, cells_of(rows[first]), rows[first].line()};
  if (first > 0) {
    // NumPy writes its header as a comment, and R's write.table gives the row names no title.
    Line above = *lines.peek(first - 1);
    if (glance.commented[first - 1]) above.text.erase(0, 1);
    const Row row(std::move(above), glance.separator);
    std::vector<std::string> names = cells_of(row);
    const bool has_row_names = row.size() + 1 == width && (width > 2 || rows[first][0] == "1");
    if (has_row_names) names.insert(names.begin(), "");
    const bool lost_its_mark = glance.commented[first - 1] && width == 1 && row[0].find(' ') != std::string_view::npos;
    if (names.size() == width && numbers_among(row) == 0 && !lost_its_mark) return {first, names, row.line()};
  }
  return options.has_header == true ? Layout{first + 1, cells_of(rows[first]), rows[first].line()} : Layout{first};
}

// Where the column's other cells are numbers or a few levels, whether this one is neither. Otherwise nothing.
std::optional<bool> stands_out(const RawColumn& column, int64_t row, int64_t first_other, int64_t rows) {
  constexpr int64_t kSample = 1000, kRowsForALevel = 5;
  std::set<std::string_view> levels;
  const int64_t last = std::min(rows, first_other + kSample);
  for (int64_t other = first_other; other < last; ++other) levels.insert(column[other]);
  std::erase_if(levels, [](std::string_view cell) { return is_missing(cell, ""); });
  if (levels.empty()) return std::nullopt;
  if (std::ranges::all_of(levels, is_number)) return !is_number(column[row]) && !is_missing(column[row], "");
  if (std::ssize(levels) * kRowsForALevel > last - first_other) return std::nullopt;
  return !levels.contains(column[row]) && !is_missing(column[row], "");
}

void leave_out_rows(RawTable& table, int64_t first, int64_t last, const std::string& what) {
  table.notes.push_back(fmt::format("line {}{} left out, as {}", table.lines[first],
                                    last > first + 1 ? fmt::format(" to {} are", table.lines[last - 1]) : " is", what));
  for (RawColumn& column : table.columns) column.erase_rows(first, last);
  table.lines.erase(table.lines.begin() + first, table.lines.begin() + last);
}

// Surveys and spreadsheets put questions or units under the names, and sums at the end.
void leave_out_stray_rows(RawTable& table) {
  constexpr int64_t kMostHeaderRows = 3, kFewestRows = 10;
  const auto is_more_header = [&](int64_t row) {
    int64_t odd = 0;
    for (const RawColumn& column : table.columns) {
      const std::optional<bool> differs = stands_out(column, row, kMostHeaderRows, table.rows());
      if (differs == false && !column[row].empty()) return false;
      odd += differs == true ? 1 : 0;
    }
    return odd > 1;
  };
  int64_t extra = 0;
  while (table.header_line > 0 && table.rows() > kFewestRows && extra < kMostHeaderRows && is_more_header(extra))
    ++extra;
  if (extra > 0) leave_out_rows(table, 0, extra, "more of the header");

  const auto says_total = [&](const RawColumn& column) {
    constexpr std::array kWords{"total", "totals", "grand total", "sum", "mean", "average", "summe", "gesamt"};
    const std::string_view cell = column[table.rows() - 1];
    for (int64_t row = 0; row + 1 < table.rows(); ++row) {
      if (column[row] == cell) return false;
    }
    return std::ranges::count(kWords, loose_form(cell.substr(0, cell.find(':')))) > 0;
  };
  while (table.rows() > 2 && std::ranges::any_of(table.columns, says_total))
    leave_out_rows(table, table.rows() - 1, table.rows(), "a summary of the rows above");
}

// A row of empty cells is one whose values are all missing, and so is a blank line within a series of one column.
void read_rows(Lines& lines, const Glance& glance, size_t first_row, const ReadOptions& options, RawTable& table) {
  const size_t width = table.columns.size();
  const std::span below = std::span(glance.rows).subspan(std::min(first_row, glance.rows.size()));
  int64_t spacing = 2;  // some programs end each line twice
  for (size_t i = 1; i < glance.rows.size(); ++i)
    spacing = std::min(spacing, glance.rows[i].line() - glance.rows[i - 1].line());
  const bool counts_blanks = width == 1 && (is_sequence(options.modality.value()) || options.keeps_source);
  const bool starts_with_numbers = std::ranges::any_of(below, [](const Row& row) { return is_number(row[0]); });
  const bool keeps_empty = options.allows_missing && options.sequence_column.empty();
  size_t held = 0;
  const auto add_empty = [&](int64_t line) {
    for (RawColumn& column : table.columns) column.add("", false);
    table.lines.push_back(line);
  };
  for (int64_t previous = 0; std::optional<Line> line = lines.next(); previous = lines.last_number()) {
    for (int64_t blank = previous + spacing;
         counts_blanks && keeps_empty && previous > 0 && blank + spacing <= line->number; blank += spacing)
      add_empty(blank);
    const bool commented = is_table_comment(*line);
    if (commented && (starts_with_numbers || Row(*line, glance.separator).extent() != width)) continue;
    held += line->text.size() + sizeof(double) * (width + 1);
    if (held > 2 * kMaxHeldBytes) refuse(table.name, line->number, "the table is over the limit on memory");
    const Row row(std::move(*line), glance.separator, &lines);
    if (row.extent() == 0) {
      if (keeps_empty) add_empty(row.line());
      continue;
    }
    require_width(row, width, table.name);
    for (size_t i = 0; i < width; ++i) table.columns[i].add(row[i], row.is_quoted(i));
    table.lines.push_back(row.line());
  }
}

}  // namespace

RawTable read_raw_table(Lines& lines, const ReadOptions& options) {
  const Glance glance = glance_at(lines, options);
  Layout layout = find_layout(lines, glance, options);
  RawTable table{.name = lines.name(), .header_line = layout.header_line, .separator = glance.separator};
  // With no header, the first row may end in missing values.
  for (size_t i = layout.first_row; i < glance.rows.size() && layout.header_line == 0; ++i) {
    while (!glance.commented[i] &&
           layout.names.size() <
               std::max(glance.rows[i].extent(), std::min<size_t>(glance.rows[i].size(), options.width.value_or(0))))
      layout.names.push_back(fmt::format("x{}", layout.names.size()));
  }
  for (std::string& name : layout.names) table.columns.emplace_back(std::move(name));
  for (size_t i = 0; i < layout.first_row; ++i) lines.next();
  read_rows(lines, glance, layout.first_row, options, table);
  leave_out_stray_rows(table);
  return table;
}

bool looks_like_table(Lines& lines, bool by_spaces) {
  constexpr size_t kFewestRows = 4;
  const Glance glance = split_by(lines, find_separator(lines));
  const size_t width = glance.width();
  size_t rows = 0, others = 0, numbers = 0, fractions = 0;
  for (size_t i = 0; i < glance.rows.size(); ++i) {
    const Row& row = glance.rows[i];
    if (glance.commented[i]) continue;
    ++(row.size() == width ? rows : others);
    numbers += numbers_among(row);
    fractions += count_cells(
        row, [&](size_t at) { return is_number(row[at]) && row[at].find_first_of(".,") != std::string_view::npos; });
  }
  const bool are_numbers = numbers > 0 && 10 * numbers >= 9 * (rows - 1) * width;
  if (others > rows / kFewestRows) return false;  // a title, or R's short header
  if (glance.separator == kAnySpaces) return (are_numbers && fractions > 0) || (by_spaces && rows >= kFewestRows);
  return are_numbers || rows >= kFewestRows;
}

}  // namespace lvzoo
