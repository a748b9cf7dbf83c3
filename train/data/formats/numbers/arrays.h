// The binary formats: IDX, as MNIST comes, and NumPy's .npy. The first axis counts examples.
#pragma once

#include <lvzoo/train/data/formats/numbers/array_header.h>
#include <lvzoo/train/data/parsing/input.h>
#include <lvzoo/train/data/read.h>

namespace lvzoo {

// Whether the input begins as one of the two formats does.
bool is_array(Input& input);

Dataset read_array(Input& input, const ReadOptions& options);

// The same for an array in memory, which is not column-major.
Dataset read_held_array(const std::string& name, const ArrayHeader& header, const void* values,
                        const ReadOptions& options);

}  // namespace lvzoo
