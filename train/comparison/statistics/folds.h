#pragma once

#include <lvzoo/train/comparison/plan.h>

namespace lvzoo {

// The entries with the folds of each row made into one. A seed that has finished on every fold gets one result, whose
// validation score is of all the folds' test data. All else, such as its folder, is the first fold's.
std::vector<Entry> pooled_over_folds(const std::vector<Entry>& entries);

}  // namespace lvzoo
