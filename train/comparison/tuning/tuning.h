// --lr-grid auto: each row's rates come from a search on a seed that no verdict uses.
#pragma once

#include <lvzoo/train/comparison/plan.h>

namespace lvzoo {

// Searches, and stores the outcome beside the row's runs.
RateSearch tune(const Registry& registry, const ComparisonPlan& plan, const Candidate& row, const Splits& splits,
                Observer& observer);

// Gives each row that awaits its rates those of its stored search, or else those that its runs began with.
void adopt_rates(ComparisonPlan& plan);

}  // namespace lvzoo
