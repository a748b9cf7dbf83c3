// From lines to a table's cells: its separator, its header, and the rows that are no part of it.
#pragma once

#include <lvzoo/train/data/parsing/lines.h>
#include <lvzoo/train/data/tables/raw_table.h>

namespace lvzoo {

RawTable read_raw_table(Lines& lines, const ReadOptions& options);

// Whether lines that might be sentences are equally long rows of cells. Spaces separate cells only if `by_spaces`, or
// between numbers that have fractions. It consumes none.
bool looks_like_table(Lines& lines, bool by_spaces);

}  // namespace lvzoo
