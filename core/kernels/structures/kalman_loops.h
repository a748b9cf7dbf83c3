// The Kalman filter and smoother for one series, in square-root form (Morf and Kailath 1975; Rauch, Tung and Striebel
// 1965):
//
//   z_1 = drift_1 + S noise,   z_t = A z_t-1 + drift_t + Q noise,   y_t = C z_t + R noise
//
// The filter carries factors of its covariances, and the smoother only adds products of factors, so no variance can
// turn negative. Any factor may be singular. Once the factors stop changing, they are not worked out again.
#pragma once

#include <cstdint>

namespace lvzoo::kernels::kalman {

// Matrices are contiguous, by rows.
struct System {
  int64_t states, values;                                       // L and D
  const double *start_factor, *transition, *transition_factor;  // [L, L]
  const double *emission, *emission_factor;                     // [D, L] and [D, D]
};

struct Series {
  int64_t steps;
  const double* values;  // y [T, D], with NaN where one is missing
  const double* drift;   // [T, L]
};

// Posterior moments. The arrays come in as zeros.
struct Smoothed {
  double *means, *variances;  // [T, L]
  double* completed;          // [T, D]: y, with the mean of each missing value; 0 where all are missing
  double *first_covariance, *last_covariance;  // [L, L]
  double* pair_covariance;                     // [2 L, 2 L]: of (z_t, z_t+1), summed over the steps
  double* emitted_covariance;                  // [L + D, L + D]: of (z_t, y_t), summed over the steps that have a value
};

// log p(y); NaN if some y_t has a singular covariance given the steps before. `smoothed` may be null.
double log_likelihood(const System& system, const Series& series, const Smoothed* smoothed);

}  // namespace lvzoo::kernels::kalman
