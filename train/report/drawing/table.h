// A table of plain text, and how each format writes and escapes it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lvzoo::report {

struct Column {
  std::string title;
  bool numeric = false;
  std::vector<std::string> cells;  // one for each row; empty where there is no value
  std::optional<size_t> best;      // the row that TeX sets in bold
};

struct Table {
  std::vector<Column> columns;
  std::vector<std::string> notes;
  std::string title;             // above it, or at the head of its caption
  size_t essential_columns = 0;  // of a ranking: the first, which a page shows apart from the rest

  [[nodiscard]] size_t rows() const { return columns.empty() ? 0 : columns.front().cells.size(); }
};

std::string terminal_text(const Table& table);
std::string markdown_text(const Table& table);
std::string latex_text(const Table& table);
std::string csv_text(const Table& table);  // without the notes

// With spaces for control characters, which would break a row, steer a terminal or spoil an XML file.
std::string printable(std::string_view text);

// In terminal cells: an ideograph takes two and a combining accent none.
int display_width(std::string_view text);

// Cut to at most `width` cells, between characters, with an ellipsis if anything was dropped.
std::string shortened(std::string_view text, int width);

}  // namespace lvzoo::report
