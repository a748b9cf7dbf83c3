#pragma once

#include <lvzoo/core/modality.h>

namespace lvzoo {

// A larger number is more likely a mark for a missing value than a measurement.
inline constexpr double kLargestCell = 1e30;

// One column of a table, with a cell for each example, or for each step of the sequences.
struct DataColumn {
  ValueKind kind = ValueKind::Real;
  std::vector<double> cells;        // NaN where one is missing; a class is a place in `levels`
  std::vector<std::string> levels;  // in the order in which they first come

  bool is_missing(int64_t row) const { return std::isnan(cells[row]); }
  // Empty where it is missing.
  std::string text(int64_t row) const;
};

// Named columns of one length.
struct DataTable {
  std::vector<std::string> names;
  std::vector<DataColumn> columns;
};

}  // namespace lvzoo
