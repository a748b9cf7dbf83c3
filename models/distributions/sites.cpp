// The distributions of a single site: bits, categories, their relaxation, and a Gaussian vector.
#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/core/log_space.h>
#include <lvzoo/models/distributions/bernoulli.h>
#include <lvzoo/models/distributions/categorical.h>
#include <lvzoo/models/distributions/concrete.h>
#include <lvzoo/models/distributions/gaussian.h>

#include <numbers>

namespace lvzoo {

Draw Bernoulli::draw(int64_t samples, Sampler& sampler) const {
  const Latents z{sampler.bits(logits_, sample_shape(samples, logits_))};
  return {z, log_prob(z)};
}

Tensor Bernoulli::log_density(const Tensor& value) const { return kernels::bernoulli_log_prob(logits_, value); }

Tensor Bernoulli::exact_kl(const Distribution& other) const {
  const auto* bits = dynamic_cast<const Bernoulli*>(&other);
  if (bits == nullptr) return {};
  return exact_mean() * (logits_ - bits->logits_) - torch::softplus(logits_) + torch::softplus(bits->logits_);
}

Tensor tempered_bits(const Tensor& logits, double temperature, Random& random) {
  return temperature == 0 ? (logits > 0).to(logits.dtype()) : random.bits(logits / temperature, logits.sizes());
}

Draw Categorical::draw(int64_t samples, Sampler& sampler) const {
  const Latents z{sampler.category(logits_, sample_shape(samples, logits_))};
  return {z, log_prob(z)};
}

Terms Categorical::log_prob(const Latents& z) const { return {weighted_sum(z.front(), logits_.log_softmax(-1))}; }

Tensor Categorical::exact_kl(const Distribution& other) const {
  const auto* category = dynamic_cast<const Categorical*>(&other);
  if (category == nullptr) return {};
  return (-exact_entropy() - category->log_prob({exact_mean()}).front()).unsqueeze(-1);
}

Tensor Categorical::log_partition() const { return log_sum_exp(logits_, -1); }

Draw IndependentCategories::draw(int64_t samples, Sampler& sampler) const {
  const Draw each = each_.draw(samples, sampler);
  return {each.z, {each.log_prob.front().sum(-1)}};
}

Tensor IndependentCategories::exact_kl(const Distribution& other) const {
  const auto* categories = dynamic_cast<const IndependentCategories*>(&other);
  return categories != nullptr ? each_.exact_kl(categories->each_).squeeze(-1) : Tensor();
}

Concrete::Concrete(Tensor logits, double temperature) : logits_(std::move(logits)), temperature_(temperature) {
  if (!(temperature > 0)) throw std::invalid_argument("the temperature of a relaxation must be above 0");
}

Tensor Concrete::log_sample(const Tensor& uniform) const {
  return ((logits_ + gumbel_noise(uniform)) / temperature_).log_softmax(-1);
}

Tensor Concrete::log_density(const Tensor& log_value) const {
  const auto classes = static_cast<double>(logits_.size(-1));
  return (logits_ - temperature_ * log_value).log_softmax(-1).sum(-1) + std::lgamma(classes) +
         (classes - 1) * std::log(temperature_);
}

Draw Gaussian::draw(int64_t samples, Sampler& sampler) const {
  const Tensor path = value(sampler.noise(sample_shape(samples, mean_), mean_.options()));
  const Latents z{sampler.pathwise() ? path : path.detach()};
  return {z, log_prob(z)};
}

Terms Gaussian::log_prob(const Latents& z) const { return {kernels::gaussian_log_prob(mean_, log_scale_, z.front())}; }

Tensor Gaussian::exact_entropy() const {
  return (log_scale_ + 0.5 * std::log(2 * std::numbers::pi * std::numbers::e)).sum(-1);
}

Tensor Gaussian::exact_kl(const Distribution& other) const {
  const auto* gaussian = dynamic_cast<const Gaussian*>(&other);
  return gaussian != nullptr ? kl(*gaussian) : Tensor();
}

std::shared_ptr<Distribution> Gaussian::tilted(const Tensor& centre, const Tensor& log_precision, bool held) const {
  const Tensor log_scale = held ? log_scale_.detach() : log_scale_;
  const Tensor log_odds = log_precision.add(log_scale, 2);  // of the two precisions
  return std::make_shared<Gaussian>((held ? mean_.detach() : mean_).lerp(centre, log_odds.sigmoid()),
                                    log_scale.sub(torch::softplus(log_odds), 0.5));
}

Tensor Gaussian::kl(const Gaussian& other) const {
  const Tensor log_ratio = log_scale_ - other.log_scale_;
  const Tensor distance = (mean_ - other.mean_) * (-other.log_scale_).exp();
  return 0.5 * ((2 * log_ratio).expm1() + distance.square()) - log_ratio;
}

}  // namespace lvzoo
