// Scoring a vector under a diagonal Gaussian.
#include <lvzoo/core/kernels/adapter.h>
#include <lvzoo/core/kernels/kernels.h>

#include <numbers>

namespace lvzoo::kernels {
namespace {

simd::Gaussians gaussians_of(const variable_list& saved) {
  const int64_t width = saved[2].size(-1);
  return {floats(saved[0]),         floats(saved[1]),         floats(saved[2]),
          saved[2].numel() / width, saved[0].numel() / width, width};
}

variable_list gaussian_gradients(const Backward& pass) {
  variable_list gradients(3);
  for (size_t i = 0; i < gradients.size(); ++i) gradients[i] = empty_floats(pass.saved[i].sizes());
  simd::gaussian_gradients(gaussians_of(pass.saved), floats(pass.upstream), floats(gradients[0]), floats(gradients[1]),
                           floats(gradients[2]));
  return gradients;
}

}  // namespace

Tensor gaussian_log_prob(const Tensor& mean, const Tensor& log_scale, const Tensor& value) {
  if (!fusable(mean, log_scale, value) || mean.sizes() != log_scale.sizes() || !repeats_through(mean, value.sizes()))
    return plain::gaussian_log_prob(mean, log_scale, value);
  variable_list inputs{mean.contiguous(), log_scale.contiguous(), value.contiguous()};
  Tensor result = empty_floats(value.sizes().slice(0, value.dim() - 1));
  simd::gaussian_log_prob(gaussians_of(inputs), floats(result));
  if (!needs_gradient(mean, log_scale, value)) return result;
  return with_derivative(
      result, {.inputs = std::move(inputs), .backward = gaussian_gradients, .twin = [](const variable_list& saved) {
                 return plain::gaussian_log_prob(saved[0], saved[1], saved[2]);
               }});
}

Tensor plain::gaussian_log_prob(const Tensor& mean, const Tensor& log_scale, const Tensor& value) {
  const Tensor noise = (value - mean) * (-log_scale).exp();
  return (-0.5 * noise.square() - (log_scale + 0.5 * std::log(2 * std::numbers::pi))).sum(-1);
}

}  // namespace lvzoo::kernels
