#pragma once

#include <lvzoo/models/distributions/distribution.h>

namespace lvzoo {

// Independent bits: log p(z) = sum_i z_i a_i - softplus(a_i), for logits a [B, D] and values z [S, B, D].
class Bernoulli : public Distribution {
 public:
  explicit Bernoulli(Tensor logits) : logits_(std::move(logits)) {}

  Draw draw(int64_t samples, Sampler& sampler) const override;
  Terms log_prob(const Latents& z) const override { return {log_density(z.front())}; }

  NamedTensors parameter_tensors() const override { return {{"logits", logits_}}; }
  Tensor exact_mean() const override { return logits_.sigmoid(); }
  std::optional<Moments> exact_moments() const override { return Moments::of_indicators(exact_mean()); }
  Tensor exact_entropy() const override { return -log_density(exact_mean()); }
  Tensor exact_kl(const Distribution& other) const override;  // by bit, from another Bernoulli

  // The logits and `value` broadcast against each other, and `value` may be fractional.
  Tensor log_density(const Tensor& value) const;

 private:
  Tensor logits_;
};

// Bits drawn with logits / temperature; the likeliest at temperature 0.
Tensor tempered_bits(const Tensor& logits, double temperature, Random& random);

}  // namespace lvzoo
