// Arithmetic on log-probabilities that may be -inf, with no NaN in any value or gradient.
#pragma once

#include <torch/torch.h>

#include <limits>

namespace lvzoo {

using torch::Tensor;

constexpr double kLogZero = -std::numeric_limits<double>::infinity();

// The largest entry along `dim`, kept as an axis and detached; 0 where all are -inf.
inline Tensor finite_max(const Tensor& x, int64_t dim) {
  return x.detach().amax(dim, /*keepdim=*/true).nan_to_num(NAN, INFINITY, 0);
}

inline Tensor safe_log(const Tensor& x) {
  const Tensor zero = x == 0;
  return x.masked_fill(zero, 1).log().masked_fill(zero, kLogZero);
}

Tensor log_sum_exp(const Tensor& x, int64_t dim);
Tensor log_mean_exp(const Tensor& x, int64_t dim);

// Indicators select from a table by multiplication, where 0 * -inf must be 0. `selectable` stands a huge finite
// number in for -inf, and `selected` turns a sum that picked one up back into -inf.
inline Tensor selectable(const Tensor& table) { return table.clamp_min(-1e30); }
inline Tensor selected(const Tensor& sum) { return sum.masked_fill(sum < -1e20, kLogZero); }

// The sum over the last axis of weights * table.
inline Tensor weighted_sum(const Tensor& weights, const Tensor& table) {
  return selected((weights * selectable(table)).sum(-1));
}

}  // namespace lvzoo
