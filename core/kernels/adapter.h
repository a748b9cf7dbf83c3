// What the kernels' adapters share: when a fused loop applies, how it is spread over LibTorch's threads, and how its
// result joins the autograd graph.
#pragma once

#include <lvzoo/core/kernels/simd/loops.h>

#include <torch/torch.h>

#include <array>
#include <cstdint>
#include <functional>

namespace lvzoo::kernels {

using torch::Tensor;
using torch::autograd::variable_list;

// Whether all are float32, on the CPU and not empty.
template <class... Tensors>
bool fusable(const Tensors&... tensors) {
  return ((tensors.is_cpu() && tensors.scalar_type() == torch::kFloat && tensors.numel() > 0) && ...);
}

inline bool is_fusable_double(const Tensor& tensor) {
  return tensor.is_cpu() && tensor.scalar_type() == torch::kDouble && tensor.numel() > 0;
}

template <class... Tensors>
bool needs_gradient(const Tensors&... tensors) {
  return torch::GradMode::is_enabled() && ((tensors.defined() && tensors.requires_grad()) || ...);
}

inline float* floats(const Tensor& tensor) { return tensor.defined() ? tensor.data_ptr<float>() : nullptr; }
inline double* doubles(const Tensor& tensor) { return tensor.data_ptr<double>(); }
inline simd::Matrix matrix_of(const Tensor& matrix) { return {floats(matrix), matrix.stride(0), matrix.stride(1)}; }
Tensor empty_floats(torch::IntArrayRef shape);
Tensor zero_floats(torch::IntArrayRef shape);

// Whether broadcasting to `shape` only repeats the whole of the operand, which has at least one axis.
bool repeats_through(const Tensor& operand, torch::IntArrayRef shape);

// Whether each has an axis along which it is repeated to match the other.
bool broadcast_each_other(const Tensor& first, const Tensor& second);

// A view of contiguous indices [B, T] and lengths [B]. Checks their shapes and the lengths, but not the indices.
simd::Sentences sentences_of(const Tensor& indices, const Tensor& lengths, int64_t table_rows);

// Into how many parts to cut `work`, so that each thread gets at least `grain` of it.
int64_t parts_for(int64_t work, int64_t grain);

void run_on_every_thread(c10::function_ref<void()> task);

// Calls task(part) for each part, on LibTorch's own threads, or in turn while their cores are busy with other work.
// Tasks must not call LibTorch.
void run_parts(int64_t parts, c10::function_ref<void(int64_t)> task);

// Calls task(piece) for each piece. A thread that finishes its own run of pieces helps with the others', so the outcome
// must not depend on which thread does which.
void run_pieces(int64_t pieces, int64_t parts, c10::function_ref<void(int64_t)> task);

// The begin and end of one of `parts` even ranges that cover [0, size) and start at multiples of `alignment`.
std::pair<int64_t, int64_t> range_of(int64_t part, int64_t parts, int64_t size, int64_t alignment);

// Calls task(begin, end) on at most `parts` such ranges, none of them empty.
void run_ranges(int64_t size, int64_t parts, int64_t alignment, c10::function_ref<void(int64_t, int64_t)> task);

// What a backward pass is given. `saved` holds the inputs and then the tensors that were kept.
struct Backward {
  Tensor upstream;  // contiguous
  variable_list saved;
  std::array<bool, 6> needed{};  // by input
};

struct Derivative {
  variable_list inputs;  // at most six; any may be undefined
  variable_list kept;
  std::function<variable_list(const Backward&)> backward;  // one gradient for each input
  // The result again from `saved`, in ATen. It stands in for `backward` when the gradient must be differentiable.
  std::function<Tensor(const variable_list&)> twin;
};

// Makes a result that was computed outside autograd a function of the derivative's inputs.
Tensor with_derivative(const Tensor& result, Derivative derivative);
// Whether with_derivative made this node.
bool is_fused(const torch::autograd::Node& node);

// The multiply-adds that are worth a thread.
inline constexpr int64_t product_grain = 1 << 18;

// out = left * right + addend, on all threads.
void multiply_in_parallel(const simd::Product& product);

// Does the product if each column of its contiguous left operand holds only two values, and says whether it did.
bool multiply_if_binary(const simd::Product& product);

// out [columns] += the sum of the rows of a contiguous matrix, each times its weight if there are weights.
void add_rows(const float* matrix, int64_t rows, int64_t columns, const float* weights, float* out);

// Of the last axis of a contiguous tensor in float64, without gradient.
struct NormalizedRows {
  Tensor shares, log_sums;
};
NormalizedRows normalized_rows(const Tensor& values);

// A right operand in the layout that simd::Product::packed_right takes.
Tensor packed(const simd::Matrix& right, int64_t depth, int64_t columns);

}  // namespace lvzoo::kernels
