// The likelihood of the training data under a mixture or an HMM, and the parameters that it took.
#pragma once

#include <lvzoo/train/results/fit.h>
#include <lvzoo/train/run/splits/encoded_dataset.h>

namespace lvzoo {

// Whether the model is tables and an Emission, so that its parameters can be counted.
bool has_fit_statistics(const Model& model);

// `free_levels` is the training data's, so that levels that it lacks, such as <unk>, are not counted.
int64_t free_parameters(const Model& model, int64_t free_levels);
// Whether a class has shrunk to a point, which raises the likelihood without bound. A column that is constant in
// `sample`, as DataShape has it, does not count, since every fit has that fault.
bool has_collapsed(const Model& model, const Tensor& sample);
// Whether a Gaussian class is far narrower than is usual in the model, on hardly more rows than it has coefficients.
// Such a class fits a chance alignment, and its likelihood can beat the real groups' (a spurious maximizer; McLachlan
// and Peel 2000). `sizes` gives each class's rows, and is called only if some class is narrow.
bool has_spurious_class(const Model& model, const std::function<Tensor()>& sizes);
// [classes] on the CPU: the examples or steps whose likeliest class is each.
Tensor class_sizes(const Model& model, const Structure& posterior);
// The n of BIC.
int64_t observations_in(const Model& model, const EncodedDataset& examples);

// One pass of exact inference.
struct Assignments {
  double log_likelihood = 0;
  double entropy = 0;          // summed over the classes of all observations
  std::vector<int64_t> sizes;  // as ClusterSummary::size
};
Assignments assign(const Model& model, const EncodedDataset& examples);

// Without what only the trainer knows: convergence and starts.
FitStatistics fit_statistics(const Model& model, const EncodedDataset& training, const Assignments& assignments);

}  // namespace lvzoo
