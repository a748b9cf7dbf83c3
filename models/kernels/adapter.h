// What the autograd adapters share: when a fused loop applies, and how it is spread over LibTorch's threads.
#pragma once

#include <ATen/EmptyTensor.h>
#include <ATen/TensorIterator.h>
#include <torch/torch.h>

#include <algorithm>
#include <cstdint>

namespace lvzoo::kernels {

using torch::Tensor;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// Whether all are float32, on the CPU and not empty.
template <class... Tensors>
bool fusable(const Tensors&... tensors) {
  return ((tensors.is_cpu() && tensors.scalar_type() == torch::kFloat && tensors.numel() > 0) && ...);
}

template <class... Tensors>
bool needs_gradient(const Tensors&... tensors) {
  return torch::GradMode::is_enabled() && ((tensors.defined() && tensors.requires_grad()) || ...);
}

// A fused backward pass records no graph, so a second derivative through it would silently be zero.
inline void refuse_second_derivative(const char* kernel) {
  TORCH_CHECK(!torch::GradMode::is_enabled(), "kernels::", kernel,
              " is differentiable only once; use its twin in kernels::plain");
}

inline float* floats(const Tensor& tensor) { return tensor.defined() ? tensor.data_ptr<float>() : nullptr; }

inline Tensor empty_floats(torch::IntArrayRef shape) { return at::detail::empty_cpu(shape, torch::kFloat); }

inline Tensor to_device_of(const Tensor& model, const Tensor& tensor) {
  return tensor.to(model.device(), tensor.scalar_type(), /*non_blocking=*/true);
}

// Whether each has an axis along which it is repeated to match the other.
inline bool broadcast_each_other(const Tensor& first, const Tensor& second) {
  const int64_t joint = c10::multiply_integers(at::infer_size_dimvector(first.sizes(), second.sizes()));
  return joint > first.numel() && joint > second.numel();
}

// How many rows of logits over this many words are held at once: 64 MB of float32.
inline int64_t rows_per_chunk(int64_t words) { return std::max<int64_t>(1, (int64_t{1} << 24) / words); }

// Into how many parts to cut `work`, so that each thread gets at least `grain` of it.
inline int64_t parts_for(int64_t work, int64_t grain) {
  return work < 2 * grain ? 1 : std::min<int64_t>(work / grain, at::get_num_threads());
}

// Calls task(part) for each part, on LibTorch's own threads. at::parallel_for is a header template, serial unless the
// caller is built with the very OpenMP runtime that LibTorch uses; TensorIterator runs the copy inside the library.
inline void run_parts(int64_t parts, c10::function_ref<void(int64_t)> task) {
  if (parts == 1) return task(0);
  const Tensor slots = at::detail::empty_cpu({parts}, torch::kByte);
  const char* first = static_cast<const char*>(slots.const_data_ptr());
  at::TensorIteratorConfig().add_const_input(slots).build().for_each(
      [&](char** data, const int64_t* /*strides*/, int64_t count) {
        for (int64_t i = 0; i < count; ++i) task(data[0] - first + i);
      },
      /*grain_size=*/1);
}

// Calls task(begin, end) on at most `parts` even ranges that cover [0, size) and start at multiples of `alignment`.
inline void run_ranges(int64_t size, int64_t parts, int64_t alignment, c10::function_ref<void(int64_t, int64_t)> task) {
  const int64_t blocks = (size + alignment - 1) / alignment;
  parts = std::min(parts, blocks);
  if (parts == 0) return;
  run_parts(parts, [&](int64_t part) {
    task(blocks * part / parts * alignment, std::min(size, blocks * (part + 1) / parts * alignment));
  });
}

}  // namespace lvzoo::kernels
