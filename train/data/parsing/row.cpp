#include <lvzoo/train/data/parsing/limits.h>
#include <lvzoo/train/data/parsing/messages.h>
#include <lvzoo/train/data/parsing/row.h>
#include <lvzoo/train/data/parsing/unicode.h>

#include <fmt/format.h>

#include <algorithm>

namespace lvzoo {
namespace {

constexpr size_t kCellsListed = 8;

// True of nearly every byte of a table of numbers, which then needs no Unicode look-up.
bool is_visible_ascii(char byte) { return byte > ' ' && static_cast<unsigned char>(byte) < 0x80; }

}  // namespace

Row::Row(Line line, char separator, Lines* rest)
    : line_(line.number), separator_(separator), quotes_(line.quotes), text_(std::move(line.text)) {
  for (size_t at = 0;;) {
    at = skip_spaces(at);
    if (separator_ == kAnySpaces && at == text_.size()) break;
    at = text_[at] == '"' && quotes_ != Quotes::Off ? take_quoted(at, rest) : take_plain(at);
    if (at == text_.size()) break;
    if (separator_ != kAnySpaces) ++at;
  }
}

Row::Row(int64_t line, const std::vector<std::string>& cells) : line_(line), separator_(','), quotes_(Quotes::Off) {
  for (const std::string& cell : cells) {
    text_ += cell;
    add_cell(text_.size() - cell.size(), text_.size());
  }
}

size_t Row::skip_spaces(size_t at) const {
  while (!is_visible_ascii(text_[at]) && (text_[at] != separator_ || separator_ == kAnySpaces)) {
    const size_t space = text_[at] == ' ' ? 1 : leading_space_bytes(std::string_view(text_).substr(at));
    if (space == 0) break;
    at += space;
  }
  return at;
}

size_t Row::separator_after(size_t at) const {
  for (; at < text_.size() && text_[at] != separator_; ++at) {
    const bool may_be_space = separator_ == kAnySpaces && !is_visible_ascii(text_[at]) && (text_[at] & 0xC0) != 0x80;
    if (may_be_space && leading_space_bytes(std::string_view(text_).substr(at)) > 0) break;
  }
  return at;
}

size_t Row::take_plain(size_t at) {
  const size_t end = separator_after(at);
  add_cell(at, end);
  return end;
}

size_t Row::take_quoted(size_t quote, Lines* rest) {
  std::string cell;
  bool spans_lines = false;
  int64_t tabs = 0;
  bool lines_are_rows = quotes_ == Quotes::Auto && separator_ == '\t';
  size_t at = quote + 1;
  for (; text_[at] != '"' || text_[at + 1] == '"'; ++at) {
    if (at == text_.size()) {
      if (rest == nullptr) return take_plain(quote);
      const int64_t previous = rest->last_number();
      const std::optional<Line> more = rest->next();
      if (!more || text_.size() + more->text.size() > kMaxLineBytes) {
        refuse(rest->name(), line_,
               "a quoted cell is never closed; write a quote inside a quoted cell as \"\", or give --quotes off");
      }
      if (!spans_lines) tabs = std::ranges::count(text_, '\t');
      text_.append(std::clamp<int64_t>(more->number - previous, 1, 100), '\n').append(more->text);
      spans_lines = true;
      lines_are_rows = lines_are_rows && tabs > 0 && std::ranges::count(more->text, '\t') == tabs;
      if (!rest->first_row_over_lines) rest->first_row_over_lines = line_;
    }
    if (text_[at] == '"') ++at;
    cell += text_[at];
  }

  if (spans_lines && lines_are_rows)
    refuse(rest->name(), line_,
           "a quote here would join several whole rows into one cell; give --quotes off if it is part of the text, or "
           "--quotes on");
  const size_t end = separator_after(at + 1);
  if (skip_spaces(at + 1) < end) {
    // Files with tabs, or with one column, often use no quoting: a sentence just begins with a quotation.
    const bool may_be_unquoted = !spans_lines && (separator_ == '\t' || separator_ == kOneColumn);
    if (rest == nullptr || may_be_unquoted) return take_plain(quote);
    refuse(rest->name(), line_,
           "text follows the closing quote; write a quote inside a quoted cell as \"\", or give --quotes off");
  }
  std::ranges::copy(cell, text_.begin() + static_cast<ptrdiff_t>(quote));
  quoted_.resize(cells_.size());
  quoted_.push_back(true);
  add_cell(quote, quote + cell.size());
  return end;
}

void Row::add_cell(size_t start, size_t end) {
  std::string_view cell(text_.data() + start, end - start);
  if (!cell.empty() && !(is_visible_ascii(cell.front()) && is_visible_ascii(cell.back()))) cell = trim(cell);
  cells_.emplace_back(static_cast<uint32_t>(cell.data() - text_.data()), static_cast<uint32_t>(cell.size()));
}

size_t Row::filled() const {
  return std::ranges::count_if(cells_, [](const auto& cell) { return cell.second > 0; });
}

size_t Row::extent() const {
  size_t count = size();
  while (count > 0 && (*this)[count - 1].empty()) --count;
  return count;
}

std::vector<size_t> Row::find(std::string_view name) const {
  const std::string wanted = fold_name(name);
  std::vector<size_t> columns;
  for (size_t column = 0; column < size(); ++column) {
    if (fold_name((*this)[column]) == wanted) columns.push_back(column);
  }
  return columns;
}

void require_width(const Row& row, size_t width, const std::string& file) {
  if (row.size() >= width && row.extent() <= width) return;
  refuse(file, row.line(),
         fmt::format("the row is ragged: it has {} cells, but the table has {} columns",
                     row.size() < width ? row.size() : row.extent(), width));
}

std::optional<Row> next_row(Lines& lines, char separator, size_t width) {
  while (std::optional<Line> line = lines.next()) {
    Row row(std::move(*line), separator, &lines);
    if (row.extent() == 0) continue;
    require_width(row, width, lines.name());
    return row;
  }
  return std::nullopt;
}

std::string fold_name(std::string_view name) { return to_lower(to_nfc(trim(name))); }

std::optional<size_t> find_column(const Row& header, std::string_view name, const std::string& file) {
  const std::vector<size_t> columns = header.find(name);
  if (columns.size() > 1) refuse(file, header.line(), "more than one column is named " + excerpt(name));
  return columns.empty() ? std::nullopt : std::optional(columns[0]);
}

std::optional<size_t> find_chosen_column(const Row& header, std::string_view flag, const std::string& chosen,
                                         const std::string& file) {
  if (chosen.empty()) return std::nullopt;
  if (const std::optional<size_t> column = find_column(header, chosen, file)) return column;
  refuse(file, header.line(),
         fmt::format("{} {} is not among the columns {}", flag, excerpt(chosen), list_cells(header)));
}

std::optional<size_t> find_label_column(const Row& header, const std::string& chosen, const std::string& file) {
  return chosen.empty() ? find_column(header, "label", file)
                        : find_chosen_column(header, "--label-column", chosen, file);
}

std::string list_cells(const Row& row) {
  std::string list;
  for (size_t column = 0; column < std::min(row.extent(), kCellsListed); ++column) {
    list += (column > 0 ? ", " : "") + excerpt(row[column]);
  }
  return row.extent() > kCellsListed ? list + ", ..." : list;
}

}  // namespace lvzoo
