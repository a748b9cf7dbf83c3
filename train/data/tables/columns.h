// A table's separator, and which of its columns the options name.
#pragma once

#include <lvzoo/train/data/parsing/row.h>
#include <lvzoo/train/data/read.h>
#include <lvzoo/train/data/tables/raw_table.h>

namespace lvzoo {

constexpr size_t kLinesForLayout = 30;
// The sequence column of a table that a program makes from a list of arrays.
constexpr const char* kListedSequence = "<sequence>";

Row header_of(const RawTable& table);
// The items of a list between commas.
std::vector<std::string> listed_columns(std::string_view list);
// The columns that `flag` names in such a list, where A:B is a range.
std::vector<size_t> asked_columns(const Row& header, std::string_view flag, const std::string& list,
                                  const std::string& file);
// Empty unless the names tell those columns apart.
std::vector<std::string> distinct_names(const Row& header, const std::vector<size_t>& columns);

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
