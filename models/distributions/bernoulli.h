#pragma once

#include <lvzoo/models/distributions/distribution.h>

namespace lvzoo {

// Independent bits: log p(z) = sum_i z_i a_i - softplus(a_i), for logits a [B, D] and values z [S, B, D].
class Bernoulli : public Distribution {
 public:
  explicit Bernoulli(Tensor logits) : logits_(std::move(logits)) {}

  Draw draw(int64_t samples, Sampler& sampler) const override;
  Terms log_prob(const Latents& z) const override { return {log_density(z.front())}; }

  // The logits and `value` broadcast against each other, and `value` may be fractional.
  Tensor log_density(const Tensor& value) const;

 private:
  Tensor logits_;
};

}  // namespace lvzoo
