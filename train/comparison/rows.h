// The rows of a comparison: its entries crossed with its grid.
#pragma once

#include <lvzoo/train/comparison/plan.h>

namespace lvzoo {

// One candidate for each row, with the strategy's own limits. An entry gets one row for all the values of an option
// that it does not take or that it sets itself. A combination that cannot run is left out with a note, unless that
// leaves an entry or a value with no row, which throws an InputError.
std::vector<Candidate> plan_rows(const Registry& registry, const Options& options, const Grid& grid,
                                 std::vector<std::string>& notes);

// For --audit-along: has the runs of that entry measure every other row that shares their model and their guide.
void plan_audits(ComparisonPlan& plan);

}  // namespace lvzoo
