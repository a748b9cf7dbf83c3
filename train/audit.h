#pragma once

#include <lvzoo/train/examples.h>
#include <lvzoo/train/run.h>

namespace lvzoo {

// The options of `audit` that are its own.
std::vector<Option> audit_options();

// {model_variance, guide_variance} of the run's own strategy at this step of training, which it leaves undisturbed.
Json gradient_variances(const Run& run, const Examples& examples, int64_t step);

}  // namespace lvzoo
