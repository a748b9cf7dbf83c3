#pragma once

#include <lvzoo/models/distributions/distribution.h>

namespace lvzoo {

// Proportions theta ~ Dirichlet(a), for concentrations a [B, K]. Values are z = log theta, [S, B, K], since a small
// concentration gives shares that would underflow. The density is that of the differences z_k - z_K, which is prod
// theta_k^a_k / B(a). The moments are those of theta.
class Dirichlet : public Distribution {
 public:
  explicit Dirichlet(Tensor concentration) : concentration_(std::move(concentration)) {}

  Draw draw(int64_t samples, Sampler& sampler) const override;
  Terms log_prob(const Latents& z) const override;
  NamedTensors parameter_tensors() const override { return {{"concentration", concentration_}}; }
  std::optional<Moments> exact_moments() const override;
  Tensor exact_entropy() const override { return -log_prob({mean_log()}).front(); }
  Tensor exact_kl(const Distribution& other) const override;  // [B, 1], from another Dirichlet

  Tensor mean_log() const;
  Tensor log_normalizer() const;  // [B]

 private:
  Tensor concentration_;
};

// A step towards the likeliest concentration [K] of proportions whose logarithms have this mean. It never lowers the
// likelihood (Minka 2000).
Tensor refitted_concentration(const Tensor& concentration, const Tensor& mean_log);

}  // namespace lvzoo
