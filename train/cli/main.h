#pragma once

#include <lvzoo/train/config/registry.h>

namespace lvzoo {

// The whole command line, over the models and strategies of `registry`. Returns the exit status: 0 when done, 2 for
// bad usage or bad input, and 1 for any other failure.
int main(int argc, const char* const* argv, const Registry& registry = Registry::built_in());

}  // namespace lvzoo
