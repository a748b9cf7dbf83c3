#include <lvzoo/inference/discrete_site.h>

namespace lvzoo {

Tensor DiscreteSite::covariance_times(const Tensor& vector) const {
  const Tensor p = probabilities();
  return is_bits ? p * (1 - p) * vector : p * (vector - (p * vector).sum(-1, /*keepdim=*/true));
}

Tensor DiscreteSite::perturbed_given_value(const Tensor& uniform) const {
  const Tensor chosen = value.detach();
  if (is_bits) {
    const Tensor sign = 2 * chosen - 1;
    return sign * torch::softplus(uniform.logit(1e-7) + torch::softplus(sign * logits));
  }
  // With normalized logits the maximum is a standard Gumbel, and each other class is a Gumbel truncated there.
  const Tensor noise = gumbel_noise(uniform);
  const Tensor top = (chosen * noise).sum(-1, /*keepdim=*/true);
  return top - (1 - chosen) * torch::softplus(top - logits.log_softmax(-1) - noise);
}

Tensor SiteSampler::bits(const Tensor& logits, torch::IntArrayRef shape) {
  sites_.push_back({true, logits.expand(shape), Sampler::bits(logits, shape)});
  return pass_on_(sites_.back());
}

Tensor SiteSampler::category(const Tensor& logits, torch::IntArrayRef shape) {
  sites_.push_back({false, logits.expand(shape), Sampler::category(logits, shape)});
  return pass_on_(sites_.back());
}

}  // namespace lvzoo
