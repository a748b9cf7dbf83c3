#pragma once

#include <lvzoo/train/run/encoded_dataset.h>
#include <lvzoo/train/run/run.h>

namespace lvzoo {

// The options of `audit` that are its own.
std::vector<Option> audit_options();

// {model_variance, guide_variance} of the run's own strategy at this step of training, which it leaves undisturbed.
Json gradient_variances(const Run& run, const EncodedDataset& examples, int64_t step);

}  // namespace lvzoo
