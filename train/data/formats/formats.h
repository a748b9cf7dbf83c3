#pragma once

#include <lvzoo/train/data/parsing/input.h>
#include <lvzoo/train/data/read.h>

namespace lvzoo {

// In lower case, and under any .gz. It is "." if there is none.
std::string extension_of(std::string name);

// Picks a reader from the input's first bytes, then its extension, then its first lines, and runs it.
Dataset read_any_format(Input& input, const ReadOptions& options);

}  // namespace lvzoo
