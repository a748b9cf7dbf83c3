#pragma once

#include <lvzoo/train/comparison/plan.h>
#include <lvzoo/train/results/comparison.h>

namespace lvzoo {

// Gives each row its value of every option that is not the same for all the entries that it affects, whether the user
// or a default made it so. `rows` is in the order of `ranking`.
void add_unequal_settings(const std::vector<Candidate*>& ranking, std::vector<SummaryRow>& rows);

}  // namespace lvzoo
