// What repeated draws of a gradient estimator reveal, in memory that does not grow with their number.
#pragma once

#include <torch/torch.h>

#include <optional>

namespace lvzoo {

using torch::Tensor;

struct Bias {
  double norm;            // of mean - truth, less what sampling noise alone would add
  double standard_error;  // the root mean square distance of the mean from its expectation
  double relative;        // norm / |truth|
  double cosine;          // between the mean and the truth
  bool significant;
};

// The test for bias splits the draws. The first half picks the direction in which their mean misses the truth; the
// second half gives a one-sided t-test along that direction. So it is a test of one number, and its false-alarm rate
// holds however many parameters there are and however they are correlated.
class GradientStatistics {
 public:
  // `truth` may be undefined. A miss below `accuracy` times its norm, plus `rounding`, is put down to how the two were
  // computed.
  GradientStatistics(int64_t draws, Tensor truth, double accuracy, double rounding = 1e-12);

  void add(const Tensor& gradient);  // flat, in float64

  double variance() const;         // the trace of the covariance
  double signal_to_noise() const;  // |mean| / sqrt(variance)
  std::optional<Bias> bias(double false_alarm_rate) const;

 private:
  int64_t draws_;
  Tensor truth_;
  double accuracy_, rounding_;
  int64_t count_ = 0;
  Tensor mean_;
  double squares_ = 0;
  Tensor direction_;
  std::vector<double> projections_;
};

}  // namespace lvzoo
