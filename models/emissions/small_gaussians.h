// Both halves of EM for a few small covariance matrices, where LibTorch's calls would cost far more than the
// arithmetic. A covariance is L L' + floor I, and `factor` [K or 1, D, D] holds L with the logarithm of its diagonal.
#pragma once

#include <lvzoo/core/types.h>

namespace lvzoo::small_gaussians {

// Whether the parameters are small, in float64 and on the CPU, and no gradient is being recorded.
bool suit(const Tensor& factor);

// N [K, 1 + D, 1 + D], for which log p(x) = (1, x)' N (1, x). Undefined if a covariance is not positive.
Tensor natural_parameters(const Tensor& mean, const Tensor& factor, double floor);

// Sets both from the sums of (1, x) (1, x)'. Returns false, and sets nothing, if a class has fewer than `fewest_rows`
// or a covariance is near its floor.
bool maximize(const Tensor& statistics, double floor, double fewest_rows, const Tensor& mean, const Tensor& factor);

}  // namespace lvzoo::small_gaussians
