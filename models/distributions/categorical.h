#pragma once

#include <lvzoo/models/distributions/distribution.h>

namespace lvzoo {

// One of K classes: p(z = k) = softmax(a)_k, for logits a [B, K] and one-hot values z [S, B, K].
class Categorical : public Distribution, public Structure {
 public:
  explicit Categorical(Tensor logits) : logits_(std::move(logits)) {}

  Draw draw(int64_t samples, Sampler& sampler) const override;
  Terms log_prob(const Latents& z) const override;

  NamedTensors parameter_tensors() const override { return {{"logits", logits_}}; }
  Tensor exact_mean() const override { return logits_.softmax(-1); }
  std::optional<Moments> exact_moments() const override { return Moments::of_indicators(marginals()); }
  Tensor exact_entropy() const override { return -log_prob({exact_mean()}).front(); }
  Tensor exact_kl(const Distribution& other) const override;  // [B, 1], from another Categorical

  Tensor log_partition() const override;
  std::vector<Tensor> potentials() const override { return {logits_}; }
  std::vector<Tensor> counts() const override { return {marginals()}; }
  Tensor marginals() const override { return logits_.detach().softmax(-1); }  // [B, K]
  Tensor best() const override { return logits_.argmax(-1); }                 // [B]

 private:
  Tensor logits_;
};

// V independent categories: logits [B, V, K] and one-hot values z [S, B, V, K].
class IndependentCategories : public Distribution {
 public:
  explicit IndependentCategories(Tensor logits) : each_(std::move(logits)) {}

  Draw draw(int64_t samples, Sampler& sampler) const override;
  Terms log_prob(const Latents& z) const override { return {each_.log_prob(z).front().sum(-1)}; }

  NamedTensors parameter_tensors() const override { return each_.parameter_tensors(); }
  Tensor exact_mean() const override { return each_.exact_mean(); }
  std::optional<Moments> exact_moments() const override { return Moments::of_indicators(each_.marginals().flatten(1)); }
  Tensor exact_entropy() const override { return each_.exact_entropy().sum(-1); }
  Tensor exact_kl(const Distribution& other) const override;  // [B, V], from other IndependentCategories

 private:
  Categorical each_;
};

}  // namespace lvzoo
