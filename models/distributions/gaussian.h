#pragma once

#include <lvzoo/models/distributions/distribution.h>

namespace lvzoo {

// z = mean + exp(log_scale) * noise, for parameters [B, D] and values z [S, B, D].
class Gaussian : public Distribution {
 public:
  Gaussian(Tensor mean, Tensor log_scale) : mean_(std::move(mean)), log_scale_(std::move(log_scale)) {}

  Draw draw(int64_t samples, Sampler& sampler) const override;
  Terms log_prob(const Latents& z) const override;

  NamedTensors parameter_tensors() const override { return {{"mean", mean_}, {"log_scale", log_scale_}}; }
  Tensor exact_mean() const override { return mean_; }
  std::optional<Moments> exact_moments() const override { return Moments{mean_, (2 * log_scale_).exp()}; }
  Tensor exact_entropy() const override;
  Tensor exact_kl(const Distribution& other) const override;  // by dimension, from another Gaussian
  std::shared_ptr<Distribution> tilted(const Tensor& centre, const Tensor& log_precision, bool held) const override;

  const Tensor& mean() const { return mean_; }
  const Tensor& log_scale() const { return log_scale_; }
  Tensor value(const Tensor& noise) const { return mean_ + log_scale_.exp() * noise; }
  // KL(this || other) by dimension, [B, D].
  Tensor kl(const Gaussian& other) const;

 private:
  Tensor mean_;
  Tensor log_scale_;
};

}  // namespace lvzoo
