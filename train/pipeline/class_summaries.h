// What sets each component or state apart, in the data's own words.
#pragma once

#include <lvzoo/train/results/training.h>
#include <lvzoo/train/run/encoded_dataset.h>
#include <lvzoo/train/run/run.h>

namespace lvzoo {

// One for each row of `means`, which are as Emission::means gives them. The sizes are left at 0.
std::vector<ClusterSummary> class_summaries(const Run& run, const Tensor& means);

// The same with sizes, for a mixture of emissions.
std::optional<std::vector<ClusterSummary>> cluster_summaries(const Run& run, const EncodedDataset& training);

}  // namespace lvzoo
