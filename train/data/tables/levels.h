// A column of a table as classes.
#pragma once

#include <lvzoo/train/data/tables/numbers.h>

namespace lvzoo {

// Each distinct cell is a level, as it is spelled. NaN is an empty cell.
DataColumn distinct_cells(const RawColumn& column, int64_t rows);

// The same with missing values taken out, and with spellings of one level joined. `known` is the model's levels, if it
// has been trained.
DataColumn classes_of(const RawTable& table, const RawColumn& column, const std::vector<std::string>& known,
                      const ReadOptions& options);

}  // namespace lvzoo
