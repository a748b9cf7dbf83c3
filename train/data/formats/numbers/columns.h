// What the tables of bits and of typed columns share: their separator, and what each column is for.
#pragma once

#include <lvzoo/train/data/parsing/row.h>
#include <lvzoo/train/data/read.h>

namespace lvzoo {

constexpr size_t kLinesForLayout = 30;
// The sequence column of a table that a program makes from a list of arrays.
constexpr const char* kListedSequence = "<sequence>";

bool is_table_comment(const Line& line);
// Looks at the first lines, consuming none.
char find_separator(Lines& lines);

// Whether the row holds a name that the options look for.
bool names_a_column(const Row& row, const ReadOptions& options);
// Whether these only count the columns from 0, as pandas does and as lvzoo does with x0, x1, ...
bool are_default_names(const std::vector<std::string>& names);

struct TableColumns {
  size_t count = 0;
  std::vector<size_t> values;
  std::vector<std::string> names;  // of `values`; empty unless they tell the columns apart
  std::optional<size_t> label, sequence, id;
};
// `first` is the header, or the first row of a table that has none.
TableColumns choose_columns(const Row& first, bool is_header, const ReadOptions& options, const std::string& file);

// Blank if it is missing.
std::string_view label_in(const Row& row, size_t column, const ReadOptions& options);
[[noreturn]] void refuse_missing(const std::string& file, const Row& row, size_t column);

}  // namespace lvzoo
