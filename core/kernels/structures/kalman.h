// The passes of kalman_loops.h over a batch. They run on the CPU in float64, whatever the device, and have no gradient.
#pragma once

#include <torch/types.h>

namespace lvzoo::kernels {

using torch::Tensor;

// As in kalman::System and kalman::Series, with a batch axis before `values` and `drift`.
struct LinearSystem {
  Tensor start_factor, transition, transition_factor, emission, emission_factor;
  Tensor values, drift, lengths;
};

// As in kalman::Smoothed, with a batch axis, and 0 in the padding.
struct SmoothedStates {
  Tensor log_likelihood;
  Tensor means, variances, completed;
  Tensor first_covariance, last_covariance, pair_covariance, emitted_covariance;
};

Tensor kalman_filter(const LinearSystem& system);
SmoothedStates kalman_smoother(const LinearSystem& system);

}  // namespace lvzoo::kernels
