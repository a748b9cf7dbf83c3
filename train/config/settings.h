// The options that belong to no one model or strategy.
#pragma once

#include <lvzoo/models/support/options.h>

namespace lvzoo {

std::vector<Option> source_options();   // which files
std::vector<Option> reading_options();  // how a file becomes examples; a run passes these on to whatever reads for it
std::vector<Option> training_options();
std::vector<Option> collapse_options();  // remedies for an unused latent
std::vector<Option> scoring_options();
std::vector<Option> machine_options();  // the seed, and where and how to compute

std::vector<Option> joined(std::initializer_list<std::vector<Option>> groups);
// The declaration of `name`, or null.
const Option* find_option(const std::vector<Option>& declared, const std::string& name);
// Those of `values` that are declared.
Options only(const Options& values, const std::vector<Option>& declared);
// Every declared option, from `values` where it is there, checked.
Options completed(const Options& values, const std::vector<Option>& declared);

}  // namespace lvzoo
