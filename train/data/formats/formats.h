#pragma once

#include <lvzoo/train/data/parsing/input.h>
#include <lvzoo/train/data/read.h>

namespace lvzoo {

// Picks a reader from the input's first bytes, then its extension, then its first lines, and runs it.
Dataset read_any_format(Input& input, const ReadOptions& options);

}  // namespace lvzoo
