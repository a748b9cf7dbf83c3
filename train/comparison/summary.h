#pragma once

#include <lvzoo/train/comparison/plan.h>
#include <lvzoo/train/results/comparison.h>

namespace lvzoo {

// For each entry, its best candidate on validation data; ranked by the same, and so never by the test split.
std::vector<Candidate> ranked(const std::vector<std::vector<Candidate>>& entries);

// Differences from the first row are paired by seed.
std::vector<SummaryRow> summarize(const std::vector<Candidate>& ranking);

}  // namespace lvzoo
