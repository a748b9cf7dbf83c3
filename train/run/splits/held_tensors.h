// Examples as tensors of any shape and type, for a model that knows what they mean.
#pragma once

#include <lvzoo/models/batch.h>
#include <lvzoo/train/data/read.h>

namespace lvzoo {

// On the CPU. The steps of sequences lie end to end along the first axis.
struct HeldTensors {
  Tensor x;
  Tensor inputs;                 // may be undefined
  std::vector<int64_t> offsets;  // where each sequence starts, and where the last ends; empty if there are none
  bool inputs_by_step = false;
};

// Throws an InputError if their shapes are not those that the options know.
Dataset dataset_of_tensors(const std::string& name, HeldTensors tensors, const ReadOptions& options);

// On the model's device. Integers and complex numbers keep their type, and the rest take the model's.
Tensor for_model(const Tensor& tensor, const torch::TensorOptions& options);
Batch tensor_batch(const Dataset& data, std::span<const int64_t> rows, const torch::TensorOptions& options);

// The sizes alone, and those with the centre and the scale of the data.
DataShape shape_of_tensors(const TensorShapes& shapes);
DataShape describe_tensors(const Dataset& data);

}  // namespace lvzoo
