#include <lvzoo/models/state_space/linear_gaussian.h>

namespace lvzoo {

LinearGaussianMap::LinearGaussianMap(const Tensor& weight, int64_t inputs, double scale, bool diagonal)
    : weight_(register_parameter("weight", weight, /*requires_grad=*/weight.numel() > 0)),
      slopes_(register_parameter("slopes", torch::zeros({weight.size(0), inputs}), /*requires_grad=*/inputs > 0)),
      bias_(register_parameter("bias", torch::zeros({weight.size(0)}))),
      factor_(register_parameter("factor", torch::eye(weight.size(0)) * std::log(scale))),
      diagonal_(diagonal) {}

Tensor LinearGaussianMap::factor() const {
  const Tensor stored = factor_.to(torch::kDouble), scales = stored.diagonal().exp().diag();
  return diagonal_ ? scales : scales + stored.tril(-1);
}

Tensor LinearGaussianMap::offset(const Tensor& inputs) const {
  const Tensor bias = bias_.to(torch::kDouble);
  return this->inputs() > 0 ? inputs.matmul(slopes().t()) + bias : bias;
}

Tensor LinearGaussianMap::expected_log_prob(const Tensor& gram) const {
  const int64_t size = weight_.size(0);
  const Tensor squares = gram.slice(1, -size).slice(2, -size);
  return -(torch::cholesky_inverse(factor()) * squares).sum({1, 2}) / 2 -
         gram.select(1, 0).select(1, 0) * factor_.diagonal().sum();
}

// Raising the eigenvalues to the floor gives the likeliest covariance above that floor, so EM still never falls.
void LinearGaussianMap::maximize(const Tensor& gram, double min_variance) {
  constexpr double kCollinear = 1e-13;
  const int64_t size = weight_.size(0), terms = gram.size(0) - size;
  const auto steps = gram[0][0].item<double>();
  if (steps == 0) return;
  const Tensor own = gram.narrow(0, 0, terms).narrow(1, 0, terms), crossed = gram.slice(0, terms).narrow(1, 0, terms);
  const Tensor units = own.diagonal().clamp_min(1e-300).rsqrt();
  const Tensor change =
      (crossed * units).mm(torch::linalg_pinv(own * units.outer(units), kCollinear, /*hermitian=*/true)) * units;
  const auto parts = change.split_with_sizes({1, inputs(), weight_.size(1)}, 1);
  bias_.add_(parts[0].squeeze(1));
  slopes_.add_(parts[1]);
  weight_.add_(parts[2]);
  const Tensor residuals = torch::cat({-change, torch::eye(size, gram.options())}, 1);
  const Tensor spread = residuals.mm(gram).mm(residuals.t()) / steps;
  const auto [variances, axes] = torch::linalg_eigh(diagonal_ ? spread.diagonal().diag() : spread);
  factor_.copy_(factor_parameter(axes * variances.clamp_min(min_variance).sqrt()));
}

Tensor LinearGaussianMap::factor_parameter(const Tensor& root) {
  const Tensor lower = std::get<1>(torch::linalg_qr(root.t(), "r")).t();
  const Tensor scales = lower.diagonal();
  return (lower * (1 - 2 * (scales < 0))).tril(-1) + scales.abs().log().diag();
}

}  // namespace lvzoo
