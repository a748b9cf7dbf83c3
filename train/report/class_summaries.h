// What each component or state is like, in the data's own words.
#pragma once

#include <lvzoo/train/results/fit.h>
#include <lvzoo/train/run/run.h>
#include <lvzoo/train/run/splits/encoded_dataset.h>
#include <lvzoo/train/scoring/parameters/estimates.h>

namespace lvzoo {

// One for each row of `means`, which are as Emission::means gives them, with nothing that they do not show.
std::vector<ClusterSummary> class_summaries(const Run& run, const Tensor& means);

// All that there is to say of the classes of a mixture or an HMM, which have these sizes. `inputs` are the training
// data's.
std::vector<ClusterSummary> profiles(const Run& run, const std::vector<int64_t>& sizes, const WeightedInputs& inputs);

// Of an Admixture. A topic's size counts the documents in which it is the largest, and its weight is its mean
// proportion.
std::vector<ClusterSummary> topic_summaries(const Run& run, const EncodedDataset& examples);

}  // namespace lvzoo
