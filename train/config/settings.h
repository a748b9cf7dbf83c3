// The options that belong to no one model or strategy.
#pragma once

#include <lvzoo/models/support/option_sets.h>

namespace lvzoo {

std::vector<Option> source_options();   // which files
std::vector<Option> reading_options();  // how a file becomes examples; a run passes these on to whatever reads for it
std::vector<Option> training_options();
std::vector<Option> collapse_options();  // remedies for an unused latent
std::vector<Option> scoring_options();
std::vector<Option> machine_options();  // the seed, and where and how to compute

}  // namespace lvzoo
