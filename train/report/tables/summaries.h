// What the tables of a run, a comparison and an audit say, whatever their format.
#pragma once

#include <lvzoo/train/report/tables/columns.h>

namespace lvzoo::report {

// "test", "validation" or "training".
std::string split_title(SplitName split);

// One row for each summary row. The first column is the entry and the second its nll.
Table ranking_table(const ComparisonResult& comparison);

// One row for each of the guide's gradients, then one for each of the model's.
Table gradient_table(const AuditResult& audit);

// One row for each measure and one column for each split.
Table score_table(const RunResult& result);

}  // namespace lvzoo::report
