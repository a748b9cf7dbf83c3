#pragma once

#include <lvzoo/models/support/options.h>

namespace lvzoo {

// The options of `eval` that are its own.
std::vector<Option> eval_options();

}  // namespace lvzoo
