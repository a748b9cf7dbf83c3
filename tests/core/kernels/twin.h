// Comparing a float32 kernel with its twin in float64.
#pragma once

#include <lvzoo/core/kernels/kernels.h>

#include <catch2/catch_test_macros.hpp>
#include <hwy/targets.h>

#include <functional>
#include <limits>
#include <vector>

namespace lvzoo::kernels::testing {

using Tensors = std::vector<Tensor>;
using Function = std::function<Tensor(const Tensors&)>;

constexpr double infinity = std::numeric_limits<double>::infinity();

// The largest difference, as a share of the largest expected magnitude. Infinities must match; NaN never does.
inline double error_of(const Tensor& actual, const Tensor& expected) {
  REQUIRE(actual.sizes() == expected.sizes());
  if (actual.numel() == 0) return 0;
  const Tensor difference = (actual.to(torch::kDouble) - expected).abs().masked_fill(actual == expected, 0);
  return difference.max().item<double>() / std::max(expected.nan_to_num(0, 0, 0).abs().max().item<double>(), 1e-2);
}

// The value and then the gradient to each input, under an upstream gradient that differs by element.
inline Tensors value_and_gradients(const Function& function, const Tensors& inputs, torch::Dtype type) {
  Tensors leaves;
  for (const Tensor& input : inputs) leaves.push_back(input.detach().to(type).requires_grad_());
  const Tensor value = function(leaves);
  const Tensor upstream = torch::arange(value.numel(), torch::kDouble).cos().view(value.sizes()).to(type);
  Tensors results = torch::autograd::grad({value}, leaves, {upstream});
  results.insert(results.begin(), value.detach());
  return results;
}

// Runs the body on one, two and four threads, and then with each narrower instruction set that this CPU has.
inline void in_each_setting(const std::function<void()>& body) {
  struct Restore {
    int threads = at::get_num_threads();
    ~Restore() {
      at::set_num_threads(threads);
      hwy::DisableTargets(0);
    }
  } const restore;
  for (const int threads : {1, 2, 4}) {
    CAPTURE(threads);
    at::set_num_threads(threads);
    body();
  }
  at::set_num_threads(1);
  // A wider set has a lower bit, and the widest has had its turn.
  const int64_t supported = hwy::SupportedTargets();
  for (const int64_t target : {HWY_AVX2, HWY_SSE2}) {
    if ((supported & target) == 0 || (supported & (target - 1)) == 0) continue;
    CAPTURE(hwy::TargetName(target));
    hwy::DisableTargets(target - 1);
    body();
  }
}

// Also checks that the kernel repeats to the bit, and gives the same value when no gradient is wanted.
inline void check_against_twin(const Function& kernel, const Function& twin, const Tensors& inputs,
                               double tolerance = 2e-5) {
  const Tensors expected = value_and_gradients(twin, inputs, torch::kDouble);
  in_each_setting([&] {
    const Tensors actual = value_and_gradients(kernel, inputs, torch::kFloat);
    const Tensors again = value_and_gradients(kernel, inputs, torch::kFloat);
    for (size_t result = 0; result < actual.size(); ++result) {
      CAPTURE(result);
      CHECK(error_of(actual[result], expected[result]) < tolerance);
      CHECK(actual[result].equal(again[result]));
    }
    const c10::InferenceMode inference;
    CHECK(error_of(kernel(inputs), expected[0]) < tolerance);
  });
}

}  // namespace lvzoo::kernels::testing
