// The options that belong to one command alone, for its --help.
#pragma once

#include <lvzoo/models/support/options.h>

namespace lvzoo {

std::vector<Option> audit_options();
std::vector<Option> eval_options();
std::vector<Option> sample_options();

}  // namespace lvzoo
