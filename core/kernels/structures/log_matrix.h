// Matrix products of log-weights, in ATen.
#pragma once

#include <lvzoo/core/kernels/structures/scaling.h>

#include <torch/torch.h>

namespace lvzoo::kernels {

using torch::Tensor;

inline double least_trusted(const Tensor& sums) {
  return sums.scalar_type() == torch::kDouble ? least_trusted_double : least_trusted_float;
}

// The right operand [K, N] or [..., K, N] of log sum_k exp(left[m, k] + right[k, n]). This is one ordinary product of
// scaled weights, and only the sums that scaling.h does not trust are then added up term by term.
class LogMatrix {
 public:
  explicit LogMatrix(Tensor logs);

  // [..., M, N] from left [..., M, K], whose leading axes are those of the right operand if that has any. A sum with no
  // terms is -inf, with a zero gradient.
  Tensor after(const Tensor& left) const;

 private:
  Tensor logs_, shift_, weights_;
};

}  // namespace lvzoo::kernels
