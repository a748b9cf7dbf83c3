#include <lvzoo/core/json_tensors.h>
#include <lvzoo/core/log_space.h>
#include <lvzoo/core/option_sets.h>
#include <lvzoo/models/networks/layers.h>
#include <lvzoo/models/regression.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

Tensor with_constant(const Tensor& inputs) { return torch::constant_pad_nd(inputs, {1, 0}, 1); }

// Minus the second derivative of the score in the predictors: [..., C, C].
Tensor curvature_at(const Tensor& predictors, Regression::Link link) {
  const Tensor mean = predictors.exp();
  return link == Regression::Link::Log ? mean.unsqueeze(-1)
                                       : mean.diag_embed() - mean.unsqueeze(-1) * mean.unsqueeze(-2);
}

}  // namespace

Regression::Regression(Link link, Tensor intercepts, Tensor reach, double smoothing, double initial_spread)
    : link_(link), intercepts_(std::move(intercepts)), reach_(std::move(reach)), smoothing_(smoothing) {
  std::vector<int64_t> shape = intercepts_.sizes().vec();
  shape.push_back(reach_.size(0));
  slopes_ = register_parameter("slopes", initial_weights(shape, initial_spread));
}

Tensor Regression::natural_parameters() const {
  const Tensor coefficients = torch::cat({selectable(intercepts_).unsqueeze(-1), slopes_}, -1).to(torch::kDouble);
  const int64_t count = classes() * terms();
  return torch::constant_pad_nd(coefficients.reshape({-1, count}), {0, count * count});
}

Tensor Regression::predictors(const Tensor& natural, const Tensor& inputs) const {
  const Tensor coefficients = natural.narrow(1, 0, classes() * terms()).reshape({-1, terms()});
  const Tensor linear = with_constant(inputs).matmul(coefficients.t()).unflatten(-1, {-1, classes()});
  constexpr double kMostLogRate = 100;
  return link_ == Link::Log ? linear.clamp_max(kMostLogRate) : linear.log_softmax(-1);
}

Tensor Regression::curvature_terms(const Tensor& natural, const Tensor& inputs, const Tensor& predictors) const {
  if (!natural.requires_grad() || !torch::GradMode::is_enabled()) return torch::zeros_like(predictors.select(-1, 0));
  const Tensor u = with_constant(inputs);
  const Tensor zeros = natural.slice(1, classes() * terms()).reshape({-1, terms() * terms()});
  const Tensor by_pair = (u.unsqueeze(-1) * u.unsqueeze(-2)).flatten(-2).matmul(zeros.t());
  return (by_pair.unflatten(-1, {-1, classes(), classes()}) * curvature_at(predictors.detach(), link_)).sum({-1, -2});
}

void Regression::maximize(const Tensor& statistics) {
  const int64_t count = classes() * terms();
  const Tensor gradient = statistics.narrow(1, 0, count).reshape({-1, classes(), terms()}).clone();
  const Tensor curvature = statistics.slice(1, count).reshape({-1, classes(), classes(), terms(), terms()}).clone();
  if (link_ == Link::Softmax) {
    const Tensor at_means = intercepts_.to(torch::kDouble).reshape({-1, classes()}).log_softmax(1);
    const Tensor counts = smoothing_ * at_means.isfinite().to(torch::kDouble), total = counts.sum(1, /*keepdim=*/true);
    gradient.select(2, 0).add_(counts - total * at_means.exp());
    curvature.select(4, 0).select(3, 0).add_(total.unsqueeze(2) * curvature_at(at_means, link_));
  }
  // The ridge holds still what the data leaves free, such as a shift of all the logits.
  Tensor matrix = curvature.transpose(2, 3).reshape({-1, count, count});
  const Tensor ridge = 1e-9 * (1 + matrix.diagonal(0, 1, 2).amax(1));
  matrix = matrix + ridge.view({-1, 1, 1}) * torch::eye(count, matrix.options());
  Tensor step = torch::linalg_solve(matrix, gradient.view({-1, count, 1})).view_as(gradient);

  const Tensor moves = link_ == Link::Log ? step.abs() : (step.unsqueeze(1) - step.unsqueeze(2)).abs().flatten(1, 2);
  const Tensor most = moves.matmul(with_constant(reach_.to(step.options()))).amax(1).clamp_min(1e-12);
  step = (step * (most.log1p() / most).view({-1, 1, 1})).to(slopes_.dtype());
  intercepts_.add_(step.select(2, 0).reshape_as(intercepts_));
  slopes_.add_(step.slice(2, 1).reshape_as(slopes_));
}

InputRoles InputRoles::of(const DataShape& data, const Options& options) {
  InputRoles roles{.lags = options.has("lags") ? options.integer("lags") : 0};
  if (data.inputs() == 0) return roles;
  for (const std::string& part : split(options.has("inputs-affect") ? options.text("inputs-affect") : "", ','))
    (part == "emissions" ? roles.emissions : roles.latent) = true;
  return roles;
}

Option input_roles_option(const std::string& latent, const std::string& fallback) {
  const auto accepts = [latent](const std::string& text) {
    return std::ranges::all_of(split(text, ','),
                               [&](const std::string& part) { return part == latent || part == "emissions"; });
  };
  return {"inputs-affect", fallback, "where --inputs enter", fmt::format("{0}, emissions or {0},emissions", latent),
          accepts};
}

std::vector<Option> input_options(const std::string& latent) {
  std::vector<Option> options{input_roles_option(latent, latent)};
  if (latent == "transitions")
    options.push_back(Option::integer("lags", 0, 0, "earlier steps that are inputs to the emission"));
  return options;
}

InputTable::InputTable(const Tensor& logits, const DataShape& data, const Options& options)
    : Regression(Link::Softmax, logits, data.input_reach, smoothing_in(options)),
      units_(register_module("units", std::make_shared<Standardizer>(data.input_mean, data.input_scale))) {}

Tensor InputTable::log_probs(const Tensor& natural, const Tensor& inputs) const {
  const Tensor standard = units_->standardize(inputs), each = predictors(natural, standard);
  return selected(each + curvature_terms(natural, standard, each).unsqueeze(-1)).to(slopes().dtype());
}

Tensor InputTable::inputs_of(const Batch& batch) const {
  if (!batch.inputs.defined()) return units_->centre() + torch::zeros_like(batch.x.narrow(-1, 0, 1), torch::kDouble);
  return batch.is_sequence() ? batch.inputs.where(batch.mask.unsqueeze(2), units_->centre()) : batch.inputs;
}

Json InputTable::tables(const std::string& name) const {
  return {{"input_means", to_json(units_->centre())}, {name + "_slopes", to_json(slopes() / units_->scale())}};
}

double smoothing_in(const Options& options) { return options.has("smoothing") ? options.real("smoothing") : 0; }

}  // namespace lvzoo
