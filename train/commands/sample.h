#pragma once

#include <lvzoo/models/support/options.h>

namespace lvzoo {

// The options of `sample` that are its own.
std::vector<Option> sample_options();

}  // namespace lvzoo
