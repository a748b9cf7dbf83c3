// The model's matrices in the data's units, for `import` and `export --format tables`.
#include <lvzoo/core/error.h>
#include <lvzoo/core/json_tensors.h>
#include <lvzoo/models/state_space/linear_gaussian.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

// It is checked and factored as a matrix of correlations, so that a small variance keeps its digits beside a large one.
Tensor read_factor(const Json& tables, const std::string& key, int64_t size) {
  constexpr double kRounding = 1e-9;
  const Tensor covariance = read_table(tables, key, {size, size});
  const Tensor scales = covariance.diagonal().abs().sqrt(), units = scales.where(scales > 0, 1);
  const Tensor correlations = covariance / units.outer(units);
  const auto [variances, axes] = torch::linalg_eigh(correlations);
  if ((correlations - correlations.t()).abs().max().item<double>() > 1e-6 ||
      variances.min().item<double>() < -kRounding)
    throw InputError(
        fmt::format("'{}' is no covariance: it must be symmetric, with no negative variance in any direction", key));
  return LinearGaussianMap::factor_parameter(scales.unsqueeze(1) * axes * variances.clamp_min(0).sqrt());
}

}  // namespace

ImportedTables read_linear_gaussian(const Json& tables, int64_t /*words*/) {
  const Tensor start = read_table(tables, "start_mean", {-1});
  const int64_t states = start.size(0);
  const Tensor emission = read_table(tables, "emission", {-1, states});
  const int64_t width = emission.size(0);
  ImportedTables imported{{{"latent", std::to_string(states)}},
                          {{"units.centre", torch::zeros({width})}, {"units.scale", torch::ones({width})}},
                          width};
  const auto add = [&](const std::string& name, const Tensor& weight, const std::string& bias) {
    const int64_t size = weight.size(0);
    imported.parameters.insert(
        {{name + ".weight", weight},
         {name + ".slopes", torch::zeros({size, 0})},
         {name + ".bias", tables.contains(bias) ? read_table(tables, bias, {size}) : torch::zeros({size})},
         {name + ".factor", read_factor(tables, name + "_covariance", size)}});
  };
  add("start", torch::zeros({states, 0}), "start_mean");
  add("transition", read_table(tables, "transition", {states, states}), "transition_bias");
  add("emission", emission, "emission_bias");
  return imported;
}

std::optional<Json> LinearGaussian::tables() const {
  const Tensor scale = units_->scale(), at_means = standard_inputs({}, 1, 1)[0][0];
  Json all{{"start_mean", to_json(start_->offset({}))},
           {"start_covariance", to_json(start_->covariance())},
           {"transition", to_json(transition_->weight())},
           {"transition_bias", to_json(transition_->offset(at_means))},
           {"transition_covariance", to_json(transition_->covariance())},
           {"emission", to_json(scale.unsqueeze(1) * emission_->weight())},
           {"emission_bias", to_json(units_->restore(emission_->offset(at_means)))},
           {"emission_covariance", to_json(scale.outer(scale) * emission_->covariance())}};
  if (input_units_) all["input_means"] = to_json(input_units_->centre());
  if (transition_->inputs() > 0) all["transition_slopes"] = to_json(transition_->slopes() / input_units_->scale());
  if (emission_->inputs() > 0)
    all["emission_slopes"] = to_json(scale.unsqueeze(1) * emission_->slopes() / input_units_->scale());
  return all;
}

}  // namespace lvzoo
