// What one cell of a table says, and how to write one.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace lvzoo {

// With a point or a decimal comma; true and false are 1 and 0.
std::optional<double> parse_number(std::string_view cell);

// Whether it is empty, a spelling of NA or NaN, or `marker`, which is --missing.
bool is_missing(std::string_view cell, const std::string& marker);

// Quoted where it must be. Text that a spreadsheet would run as a formula gets a leading apostrophe.
std::string csv_cell(std::string cell, bool numeric);
inline std::string csv_cell(std::string_view cell) {
  return csv_cell(std::string(cell), parse_number(cell).has_value());
}

}  // namespace lvzoo
