#pragma once

#include <lvzoo/models/distributions/distribution.h>

namespace lvzoo {

// A square root F of a covariance F F', as [D, D] or [B, D, D].
struct CovarianceFactor {
  Tensor matrix, inverse, log_determinant;

  static CovarianceFactor of_lower_triangle(const Tensor& matrix);
};

// z = mean + F noise, for means [..., B, D] and values z [S, ..., B, D].
class CorrelatedGaussian : public Distribution {
 public:
  CorrelatedGaussian(Tensor mean, CovarianceFactor factor) : mean_(std::move(mean)), factor_(std::move(factor)) {}

  Draw draw(int64_t samples, Sampler& sampler) const override;
  Terms log_prob(const Latents& z) const override;
  Tensor exact_mean() const override { return mean_; }
  std::shared_ptr<Distribution> tilted(const Tensor& centre, const Tensor& log_precision, bool held) const override;

 private:
  Tensor mean_;
  CovarianceFactor factor_;
};

}  // namespace lvzoo
