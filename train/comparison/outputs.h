#pragma once

#include <lvzoo/train/comparison/plan.h>
#include <lvzoo/train/results/comparison.h>
#include <lvzoo/train/run/encoded_dataset.h>

namespace lvzoo {

// Writes a comparison's page, its tables and results.json. `ranking` is in the order of the summary, and the page's
// figures are of `shown`.
void write_outputs(const Registry& registry, const ComparisonResult& comparison, const std::vector<Candidate*>& ranking,
                   const EncodedDataset& shown, const std::filesystem::path& folder);

}  // namespace lvzoo
