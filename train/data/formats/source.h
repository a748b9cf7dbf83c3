// Keeping a table's rows as they were, for `infer` to write back.
#pragma once

#include <lvzoo/train/data/parsing/row.h>
#include <lvzoo/train/data/read.h>

namespace lvzoo {

// Ready for the rows under `first`, which is the header or else the first of them. It keeps none unless the options
// ask.
Source table_source(const Row& first, bool is_header, const ReadOptions& options);
void keep_record(const Row& row, std::optional<size_t> id_column, Source& source);

}  // namespace lvzoo
