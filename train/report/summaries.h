// What the tables of a run, a comparison and an audit say, whatever their format.
#pragma once

#include <lvzoo/train/report/drawing/table.h>
#include <lvzoo/train/store/files.h>

namespace lvzoo::report {

// "test", "validation" or "training": the data on which a comparison's nll was taken.
std::string scored_split(const Json& comparison);

// How the nll of a score or summary row was obtained, as in "importance, 1,000 samples".
std::string nll_method(const Json& score);

// One row for each summary row. The first column is the entry and the second its nll.
Table ranking_table(const Json& comparison);

// One row for each of the guide's gradients, then one for each of the model's.
Table gradient_table(const Json& audit);

// One row for each figure and one column for each split.
Table score_table(const Json& result);

}  // namespace lvzoo::report
