// Splitting the lines of a table into cells.
#pragma once

#include <lvzoo/train/data/parsing/lines.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace lvzoo {

// Besides '\t', ';' and ',', a separator can be one of these.
constexpr char kAnySpaces = ' ';
constexpr char kOneColumn = '\n';

// One row, its cells unquoted and trimmed.
class Row {
 public:
  // A quoted cell may continue over the lines of `rest`, and bad quoting is refused. With no `rest`, this is a
  // glance at one line that never fails.
  Row(Line line, char separator, Lines* rest = nullptr);
  Row(int64_t line, const std::vector<std::string>& cells);

  int64_t line() const { return line_; }
  size_t size() const { return cells_.size(); }
  std::string_view operator[](size_t column) const {
    return {text_.data() + cells_[column].first, cells_[column].second};
  }

  bool is_quoted(size_t column) const { return column < quoted_.size() && quoted_[column]; }
  // The number of cells that are not empty.
  size_t filled() const;
  // The number of cells up to the last that is not empty.
  size_t extent() const;
  // The columns whose cell is `name`, in any case.
  std::vector<size_t> find(std::string_view name) const;

 private:
  size_t skip_spaces(size_t at) const;
  size_t separator_after(size_t at) const;
  size_t take_plain(size_t at);
  size_t take_quoted(size_t quote, Lines* rest);
  void add_cell(size_t start, size_t end);

  int64_t line_;
  char separator_;
  Quotes quotes_;
  std::string text_;
  std::vector<std::pair<uint32_t, uint32_t>> cells_;  // start and length in `text_`
  std::vector<bool> quoted_;
};

// The next row with anything in it. A row that lacks one of `width` cells, or fills more, is refused.
std::optional<Row> next_row(Lines& lines, char separator, size_t width);
// Refuses such a row.
void require_width(const Row& row, size_t width, const std::string& file);

// A column's name as names are compared: trimmed, NFC and in lower case.
std::string fold_name(std::string_view name);

// The one column of `header` with this name, if any. Two are refused.
std::optional<size_t> find_column(const Row& header, std::string_view name, const std::string& file);

// The column that `flag` has chosen, which must exist, or none if `chosen` is empty.
std::optional<size_t> find_chosen_column(const Row& header, std::string_view flag, const std::string& chosen,
                                         const std::string& file);

// The column that `chosen` names, which must exist, or by default the one named "label", if any.
std::optional<size_t> find_label_column(const Row& header, const std::string& chosen, const std::string& file);

// The first few cells, for a message.
std::string list_cells(const Row& row);

}  // namespace lvzoo
