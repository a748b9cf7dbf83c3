// The numbers in a table. Whether a column has decimal points or decimal commas is decided once, from all its cells.
#pragma once

#include <lvzoo/train/data/tables/raw_table.h>

namespace lvzoo {

// With either decimal mark, and perhaps with groups of thousands, a currency sign or a percent sign.
bool is_number(std::string_view cell);

struct Numbers {
  std::vector<double> values;  // NaN where a cell is missing, or is a word
  int64_t words = 0, first_word = 0;
  // The first cell that the other decimal mark would read otherwise, where nothing in the table tells which is meant.
  std::optional<int64_t> ambiguous;
};

// For each column.
std::vector<Numbers> numbers_of(const RawTable& table, const ReadOptions& options);

// Whether the cell stands for a missing value where a number is expected.
bool is_missing_number(const RawTable& table, std::string_view cell, const ReadOptions& options);

}  // namespace lvzoo
