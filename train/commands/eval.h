#pragma once

#include <lvzoo/models/support/options.h>

namespace lvzoo {

// The options that belong to `eval` alone, and to `sample` alone.
std::vector<Option> eval_options();
std::vector<Option> sample_options();

}  // namespace lvzoo
