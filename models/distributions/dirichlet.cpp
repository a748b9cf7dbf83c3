#include <lvzoo/models/distributions/dirichlet.h>

#include <numbers>

namespace lvzoo {
namespace {

// By Newton's method, from a start that is within a few steps of the answer everywhere.
Tensor inverse_digamma(const Tensor& y) {
  constexpr double kWhereStartsMeet = -2.22;
  Tensor x = (y.exp() + 0.5).where(y >= kWhereStartsMeet, -1 / (y + std::numbers::egamma));
  for (int step = 0; step < 5; ++step) x = x - (x.digamma() - y) / x.polygamma(1);
  return x;
}

}  // namespace

Draw Dirichlet::draw(int64_t samples, Sampler& sampler) const {
  const Latents z{
      sampler.log_gamma(concentration_.expand(sample_shape(samples, concentration_)).contiguous()).log_softmax(-1)};
  return {z, log_prob(z)};
}

Terms Dirichlet::log_prob(const Latents& z) const {
  return {((concentration_.to(torch::kDouble) * z.front()).sum(-1) - log_normalizer()).to(concentration_.dtype())};
}

Tensor Dirichlet::log_normalizer() const {
  const Tensor precise = concentration_.to(torch::kDouble);
  return precise.lgamma().sum(-1) - precise.sum(-1).lgamma();
}

Tensor Dirichlet::mean_log() const {
  return concentration_.digamma() - concentration_.sum(-1, /*keepdim=*/true).digamma();
}

std::optional<Moments> Dirichlet::exact_moments() const {
  const Tensor sum = concentration_.sum(-1, /*keepdim=*/true), mean = concentration_ / sum;
  return Moments{mean, mean * (1 - mean) / (sum + 1)};
}

Tensor Dirichlet::exact_kl(const Distribution& other) const {
  if (dynamic_cast<const Dirichlet*>(&other) == nullptr) return {};
  return (-exact_entropy() - other.log_prob({mean_log()}).front()).unsqueeze(-1);
}

Tensor refitted_concentration(const Tensor& concentration, const Tensor& mean_log) {
  return inverse_digamma(concentration.sum().digamma() + mean_log);
}

}  // namespace lvzoo
