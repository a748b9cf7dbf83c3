// From the results of a comparison's runs to its ranking and its verdicts.
#pragma once

#include <lvzoo/train/comparison/plan.h>
#include <lvzoo/train/results/comparison.h>

namespace lvzoo {

// For each entry, its best candidate on validation data. Those that were scored on the same data are ranked by the
// same, and so never by the test split; an entry with a failed seed ranks below every entry without one.
std::vector<Candidate*> ranked(std::vector<Entry>& entries);

// The summary, with its criterion, reference and margin. `ranking` comes from `entries`.
ComparisonResult summarize(const std::vector<Entry>& entries, const std::vector<Candidate*>& ranking,
                           const CompareSettings& settings);

// For --seeds auto: asks for the next seeds of each unresolved entry and of the reference. Returns whether any are new.
bool ask_for_more_seeds(const std::vector<Candidate*>& ranking, const ComparisonResult& summary, int64_t max_seeds);

}  // namespace lvzoo
