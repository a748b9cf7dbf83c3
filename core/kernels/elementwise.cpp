// Functions of one element at a time, for which LibTorch's own are slow to start or slow to run.
#include <lvzoo/core/kernels/adapter.h>
#include <lvzoo/core/kernels/kernels.h>

namespace lvzoo::kernels {
namespace {

// A tensor like `x`, of which loop(begin, end, out) fills each range.
Tensor filled_like(const Tensor& x, c10::function_ref<void(int64_t, int64_t, float*)> loop) {
  Tensor result = empty_floats(x.sizes());
  float* out = floats(result);
  run_ranges(x.numel(), parts_for(x.numel(), 8192), simd::row_alignment,
             [&](int64_t begin, int64_t end) { loop(begin, end, out); });
  return result;
}

variable_list tanh_gradients(const Backward& pass) {
  const float *results = floats(pass.saved[1]), *upstream = floats(pass.upstream);
  return {filled_like(pass.upstream, [&](int64_t begin, int64_t end, float* out) {
    simd::tanh_gradient(results, upstream, begin, end, out);
  })};
}

}  // namespace

Tensor shifted(const Tensor& x, double offset) {
  if (!fusable(x) || !x.is_contiguous() || needs_gradient(x)) return x + offset;
  return filled_like(x, [offset, values = floats(x)](int64_t begin, int64_t end, float* out) {
    simd::shift_elements(values, static_cast<float>(offset), begin, end, out);
  });
}

Tensor tanh(const Tensor& x) {
  if (!fusable(x) || !x.is_contiguous()) return x.tanh();
  Tensor result = filled_like(x, [values = floats(x)](int64_t begin, int64_t end, float* out) {
    simd::tanh_elements(values, begin, end, out);
  });
  if (!needs_gradient(x)) return result;
  return with_derivative(
      result, {.inputs = {x}, .kept = {result}, .backward = tanh_gradients, .twin = [](const variable_list& saved) {
                 return saved[0].tanh();
               }});
}

}  // namespace lvzoo::kernels
