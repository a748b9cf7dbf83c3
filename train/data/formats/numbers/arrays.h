// The binary formats: IDX, as MNIST comes, and NumPy's .npy. The first axis counts examples.
#pragma once

#include <lvzoo/train/data/parsing/input.h>
#include <lvzoo/train/data/read.h>

namespace lvzoo {

// Whether the input begins as one of the two formats does.
bool is_array(Input& input);

Dataset read_array(Input& input, const ReadOptions& options);

}  // namespace lvzoo
