// Files compiled into the library (built-in data, page templates, TorchScript sources), so that an installed
// program needs no checkout.
#pragma once

#include <string_view>

namespace lvzoo {

// `path` is relative to the root of the repository, as in "train/data/digits/train.csv".
std::string_view embedded_file(std::string_view path);

}  // namespace lvzoo
