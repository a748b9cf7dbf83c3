// Tables of bits: CSV, TSV and rows separated by spaces.
#pragma once

#include <lvzoo/train/data/parsing/lines.h>
#include <lvzoo/train/data/read.h>

#include <cstddef>
#include <optional>

namespace lvzoo {

struct NumberLayout {
  char separator;
  size_t titles;  // lines to skip
  bool has_header;
};

// Looks at the first lines, consuming none. Empty if they hold no row of numbers.
std::optional<NumberLayout> find_number_layout(Lines& lines, const ReadOptions& options);

// Whether lines that might as well be sentences are a table: equally long rows of 0s and 1s, or of any numbers
// between commas, semicolons or tabs.
bool is_plainly_numbers(Lines& lines, const NumberLayout& layout, const ReadOptions& options);

Dataset read_number_table(Lines& lines, const NumberLayout& layout, const ReadOptions& options);

}  // namespace lvzoo
