// The model's densities, its draws and its spec.
#include <lvzoo/core/embedded.h>
#include <lvzoo/core/error.h>
#include <lvzoo/core/option_table.h>
#include <lvzoo/models/distributions/correlated_gaussian.h>
#include <lvzoo/models/networks/layers.h>
#include <lvzoo/models/state_space/linear_gaussian.h>

#include <numbers>

namespace lvzoo {
namespace {

OptionTable<LinearGaussian::Settings> linear_gaussian_table() {
  using S = LinearGaussian::Settings;
  return {{&S::latent, Option::integer("latent", 2, 1, "dimensions of the latent")},
          {&S::diagonal, "covariance", {{"full", false}, {"diagonal", true}}, "of the emission's noise"},
          {&S::min_variance,
           Option::positive("min-variance", 1e-12, "the floor of EM, as a share of each column's variance")}};
}

// The first states start as the principal components of the data.
Tensor initial_emission(const DataShape& data, int64_t states) {
  const int64_t components = std::min(states, data.size);
  Tensor weight = initial_weights({data.size, states}, 0.3 / std::sqrt(states));
  if (!data.sample.defined()) return weight;
  const Tensor standard = ((data.sample - data.mean) / data.scale).nan_to_num();
  const auto [variances, axes] = torch::linalg_eigh(standard.t().mm(standard) / standard.size(0));
  weight.narrow(1, 0, components).add_((axes * (0.7 * variances).clamp_min(0).sqrt()).flip(1).narrow(1, 0, components));
  return weight;
}

// Each state fades at a rate of its own, and they turn a little into each other, from which a cycle can grow.
Tensor initial_transition(int64_t states) {
  const Tensor turn = initial_weights({states, states}, 0.3 / std::sqrt(states));
  return (turn - turn.t()).matrix_exp() * torch::linspace(0.95, 0.7, states);
}

CovarianceFactor invertible(const LinearGaussianMap& map) {
  const Tensor factor = map.factor();
  if ((factor.diagonal() == 0).any().item<bool>())
    throw InputError(
        "a covariance of the model is singular, so it has exact scores but no density of its states to sample with");
  return CovarianceFactor::of_lower_triangle(factor);
}

}  // namespace

class LinearGaussian::Steps : public Unrolled {
 public:
  Steps(const LinearGaussian& model, const Batch& batch)
      : model_(model),
        batch_(batch),
        options_(model.tensor_options()),
        drift_(model.drift(model.inputs_of(batch)).to(options_).unbind(1)),
        transition_(model.transition_->weight().t().to(options_)),
        first_(typed(invertible(*model.start_))),
        later_(typed(invertible(*model.transition_))) {}

  Past start(int64_t particles) const override {
    return {torch::zeros({particles, batch_.size(), transition_.size(0)}, options_)};
  }

  std::shared_ptr<Distribution> step(int64_t t, const Past& past) const override {
    return std::make_shared<CorrelatedGaussian>(past.front().matmul(transition_) + drift_[t], t == 0 ? first_ : later_);
  }

  Tensor weigh(int64_t t, const Past& /*past*/, const Tensor& z) const override {
    if (!emitted_) emitted_ = model_.emitted_steps(batch_);
    return emitted_->log_prob(t, z).to(options_);
  }

 private:
  CovarianceFactor typed(const CovarianceFactor& factor) const {
    return {factor.matrix.to(options_), factor.inverse.to(options_), factor.log_determinant.to(options_)};
  }

  const LinearGaussian& model_;
  Batch batch_;
  torch::TensorOptions options_;
  std::vector<Tensor> drift_;
  Tensor transition_;
  CovarianceFactor first_, later_;
  mutable std::optional<Whitened> emitted_;  // a guide never weighs
};

LinearGaussian::LinearGaussian(const DataShape& data, const Settings& settings, const InputRoles& roles)
    : Model(data, {LatentKind::Trajectory, {settings.latent}}),
      min_variance_(settings.min_variance),
      units_(register_module("units", std::make_shared<Standardizer>(data.mean, data.scale))) {
  const auto add = [&](const char* name, const Tensor& weight, bool reads_inputs, double scale, bool diagonal) {
    return register_module(
        name, std::make_shared<LinearGaussianMap>(weight, reads_inputs ? data.inputs() : 0, scale, diagonal));
  };
  transition_ = add("transition", initial_transition(settings.latent), roles.latent, 0.5, false);
  emission_ = add("emission", initial_emission(data, settings.latent), roles.emissions, 0.5, settings.diagonal);
  start_ = add("start", torch::zeros({settings.latent, 0}), false, 1, false);
  if (data.inputs() == 0) return;
  input_units_ = register_module("by_inputs", std::make_shared<torch::nn::Module>())
                     ->register_module("units", std::make_shared<Standardizer>(data.input_mean, data.input_scale));
}

Tensor LinearGaussian::standard_inputs(const Tensor& inputs, int64_t count, int64_t steps) const {
  if (inputs.defined() && input_units_) return input_units_->standardize(inputs);
  return torch::zeros({count, steps, data().inputs()}, tensor_options().dtype(torch::kDouble));
}

Tensor LinearGaussian::drift(const Tensor& inputs) const {
  const int64_t count = inputs.size(0), steps = inputs.size(1);
  return torch::cat({start_->offset({}).expand({count, 1, -1}),
                     transition_->offset(inputs.slice(1, 0, -1)).expand({count, steps - 1, -1})},
                    1);
}

Tensor LinearGaussian::log_jacobian(const Batch& batch) const {
  return -seen_in(batch).sum(1, /*keepdim=*/false, torch::kDouble).mv(units_->scale().log());
}

Terms LinearGaussian::log_prior(const Batch& batch, const Latents& z) const {
  const Tensor path = z.front().to(torch::kDouble), shifts = drift(inputs_of(batch));
  const Tensor means = path.slice(2, 0, -1).matmul(transition_->weight().t()) + shifts.slice(1, 1);
  const Tensor first =
      CorrelatedGaussian(shifts.select(1, 0), invertible(*start_)).log_prob({path.select(2, 0)}).front();
  const Tensor later = CorrelatedGaussian(means, invertible(*transition_)).log_prob({path.slice(2, 1)}).front();
  return {(first + later.where(batch.mask.slice(1, 1), 0).sum(2)).to(z.front().dtype())};
}

// A missing value gets a variance of 1, no covariance and no residual, which sums it out.
LinearGaussian::Whitened LinearGaussian::emitted_steps(const Batch& batch) const {
  const Tensor seen = seen_in(batch).to(torch::kDouble);
  CovarianceFactor factor = invertible(*emission_);
  Tensor weight = emission_->weight();
  if (batch.observed.defined()) {
    const Tensor covariance =
        emission_->covariance() * seen.unsqueeze(2) * seen.unsqueeze(3) + torch::diag_embed(1 - seen);
    factor = CovarianceFactor::of_lower_triangle(std::get<0>(torch::linalg_cholesky_ex(covariance)));
    weight = weight * seen.unsqueeze(3);
  }
  const Tensor values = (units_->standardize(batch.x) - emission_->offset(inputs_of(batch))) * seen;
  const Tensor log_normalizers =
      factor.log_determinant + seen.matmul(units_->scale().log() + std::log(2 * std::numbers::pi) / 2);
  return {factor.inverse.matmul(values.unsqueeze(3)).squeeze(3), factor.inverse.matmul(weight), log_normalizers};
}

Tensor LinearGaussian::Whitened::log_prob(std::optional<int64_t> t, const Tensor& z) const {
  const auto at = [&](const Tensor& all) { return t ? all.select(1, *t) : all; };
  const Tensor path = z.to(torch::kDouble);
  const Tensor means =
      weights.dim() == 2 ? path.matmul(weights.t()) : torch::einsum("...dl,s...l->s...d", {at(weights), path});
  return -(at(values) - means).square().sum(-1) / 2 - at(log_normalizers);
}

Tensor LinearGaussian::log_likelihood(const Batch& batch, const Latents& z) const {
  return emitted_steps(batch).log_prob(std::nullopt, z.front()).where(batch.mask, 0).sum(2).to(z.front().dtype());
}

std::unique_ptr<Unrolled> LinearGaussian::unrolled(const Batch& batch) const {
  return std::make_unique<Steps>(*this, batch);
}

Simulation LinearGaussian::simulate(int64_t count, Random& random, const SimulationSettings& settings) const {
  const torch::NoGradGuard no_gradient;
  const Tensor inputs = standard_inputs(settings.inputs, count, settings.max_length), shifts = drift(inputs);
  const auto noise_of = [&](const LinearGaussianMap& map, const Tensor& like) {
    return random.normal(like.sizes(), like.options()).matmul(map.factor().t());
  };
  const Tensor z =
      shifts + torch::cat({noise_of(*start_, shifts.slice(1, 0, 1)), noise_of(*transition_, shifts.slice(1, 1))}, 1);
  const Tensor transition = transition_->weight().t();
  for (int64_t t = 1; t < z.size(1); ++t) z.select(1, t).addmm_(z.select(1, t - 1).clone(), transition);
  const Tensor means = emission_->mean(z, inputs);
  const Tensor x = units_->restore(means + std::sqrt(settings.temperature) * noise_of(*emission_, means));
  return {drawn_sequences(x, data()), {z.unsqueeze(0).to(tensor_options())}};
}

double LinearGaussian::footprint(int64_t length) const {
  const auto states = static_cast<double>(latent().units()),
             side = states + static_cast<double>(data().size + data().inputs());
  return static_cast<double>(length) * (64 * side + 48 * states * states) + 64 * side * side;
}

ModelSpec LinearGaussian::spec() {
  return {.name = "linear-gaussian",
          .summary = "linear state-space model of sequences of reals, with a Kalman filter",
          .modalities = {sequences_of(ValueKind::Real)},
          .options =
              joined({linear_gaussian_table().options(), {input_roles_option("transitions", "transitions,emissions")}}),
          .make =
              [](const DataShape& data, const Options& options) {
                return std::make_shared<LinearGaussian>(data, linear_gaussian_table().parse(options),
                                                        InputRoles::of(data, options));
              },
          .defaults = [](const Options&) -> Options {
            return {{"precision", "float64"},
                    {"holdout", "0"},
                    {"lr", "0.02"},
                    {"guide-lr", "0.01"},
                    {"guide-embedding", "32"}};
          },
          .read_tables = read_linear_gaussian,
          .script = std::string(embedded_file("models/state_space/linear_gaussian.torchscript")),
          .sums_out_missing = true,
          .has_coefficients = true};
}

}  // namespace lvzoo
