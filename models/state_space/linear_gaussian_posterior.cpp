// What comes of the Kalman smoother: exact scores and their gradient, EM, and forecasts.
#include <lvzoo/core/error.h>
#include <lvzoo/models/state_space/linear_gaussian.h>

namespace lvzoo {
namespace {

// `covariance` [B, ...] is the summed covariance of (z, target) over the steps that are `counted`, [B, T].
Tensor gram_of(const LinearGaussianMap& map, const Tensor& inputs, const Tensor& z, const Tensor& target,
               const Tensor& covariance, const Tensor& counted) {
  const Tensor weights = counted.unsqueeze(2).to(torch::kDouble);
  const Tensor means =
      torch::cat({weights, inputs.narrow(2, 0, map.inputs()), z, target - map.mean(z, inputs)}, 2) * weights;
  const int64_t states = z.size(2), size = target.size(2), known = 1 + map.inputs();
  const Tensor to_residual =
      torch::eye(states + size, z.options()) - torch::constant_pad_nd(map.weight(), {0, size, states, 0});
  return means.mT().bmm(means) +
         torch::constant_pad_nd(to_residual.matmul(covariance).matmul(to_residual.t()), {known, 0, known, 0});
}

// Short stretches from all over the batch, each as a sequence of its own. They are long enough to show every state.
Batch stretches_of(const Batch& batch, int64_t states) {
  const Tensor present = batch.mask.flatten().nonzero().squeeze(1);
  const int64_t count = std::min(std::max<int64_t>(32, 4 * states), present.size(0));
  const Tensor firsts =
      present.index({((2 * torch::arange(count, present.options()) + 1) * present.size(0)).floor_divide(2 * count)});
  const Tensor left =
      batch.lengths.index({firsts.floor_divide(batch.positions()).cpu()}) - (firsts % batch.positions()).cpu();
  const Tensor lengths = left.clamp_max(states + 1);
  const Tensor places = (firsts.unsqueeze(1) + torch::arange(lengths.max().item<int64_t>(), firsts.options()))
                            .clamp_max(batch.mask.numel() - 1);
  const auto chosen = [&](const Tensor& all) { return all.defined() ? all.flatten(0, 1).index({places}) : all; };
  Batch stretches = Batch::sequences(chosen(batch.x), lengths);
  stretches.observed = chosen(batch.observed);
  stretches.inputs = chosen(batch.inputs);
  return stretches;
}

}  // namespace

class LinearGaussian::Posterior : public Structure {
 public:
  Posterior(const LinearGaussian& model, Batch batch) : model_(model), batch_(std::move(batch)) {}

  Tensor log_partition() const override {
    const auto learns = [](const Tensor& parameter) { return parameter.requires_grad(); };
    if (!torch::GradMode::is_enabled() || std::ranges::none_of(model_.parameters(), learns))
      return kernels::kalman_filter(model_.system_of(batch_)) + model_.log_jacobian(batch_);
    const kernels::SmoothedStates states = smoothed();
    Terms expected = model_.grams(batch_, states);
    for (size_t i = 0; i < expected.size(); ++i) expected[i] = model_.maps()[i]->expected_log_prob(expected[i]);
    const Tensor sum = total(expected);
    return states.log_likelihood + model_.log_jacobian(batch_) + (sum - sum.detach());
  }

  // Its score is not linear in any of the parameters.
  std::vector<Tensor> potentials() const override { return {}; }
  std::vector<Tensor> counts() const override { return {}; }
  Tensor marginals() const override { return best(); }
  Tensor best() const override { return smoothed().means; }  // [B, T, L]

  std::optional<Moments> exact_moments() const override {
    const kernels::SmoothedStates states = smoothed();
    return Moments{states.means, states.variances};
  }

 private:
  kernels::SmoothedStates smoothed() const { return kernels::kalman_smoother(model_.system_of(batch_)); }

  const LinearGaussian& model_;
  Batch batch_;
};

kernels::LinearSystem LinearGaussian::system_of(const Batch& batch) const {
  const torch::NoGradGuard no_gradient;
  const Tensor inputs = inputs_of(batch), values = units_->standardize(batch.x).sub_(emission_->offset(inputs));
  if (batch.observed.defined()) values.masked_fill_(~batch.observed, NAN);
  return {start_->factor(), transition_->weight(), transition_->factor(), emission_->weight(), emission_->factor(),
          values,           drift(inputs),         batch.lengths};
}

std::unique_ptr<Structure> LinearGaussian::posterior(const Batch& batch) const {
  return std::make_unique<Posterior>(*this, batch);
}

std::vector<Tensor> LinearGaussian::grams(const Batch& batch, const kernels::SmoothedStates& smoothed) const {
  const Tensor inputs = inputs_of(batch), &z = smoothed.means;
  const Tensor first = z.slice(1, 0, 1), x = smoothed.completed + emission_->offset(inputs).detach();
  return {gram_of(*start_, inputs.slice(1, 0, 1), first.narrow(2, 0, 0), first, smoothed.first_covariance,
                  batch.mask.slice(1, 0, 1)),
          gram_of(*transition_, inputs.slice(1, 0, -1), z.slice(1, 0, -1), z.slice(1, 1), smoothed.pair_covariance,
                  batch.mask.slice(1, 1)),
          gram_of(*emission_, inputs, z, x, smoothed.emitted_covariance,
                  batch.observed.defined() ? seen_in(batch).any(2) : batch.mask)};
}

SelfMaximizing::Expectation LinearGaussian::expect(const Batch& batch, double pseudo_examples) const {
  const kernels::SmoothedStates smoothed = kernels::kalman_smoother(system_of(batch));
  Expectation found{smoothed.log_likelihood + log_jacobian(batch), grams(batch, smoothed)};
  for (Tensor& gram : found.statistics) gram = gram.sum(0);
  if (pseudo_examples == 0) return found;
  const Expectation prior = expect(stretches_of(batch, latent().units()), 0);
  const double weight = pseudo_examples / static_cast<double>(prior.objective.size(0));
  found.objective += prior.objective.sum() * weight / batch.size();
  for (size_t i = 0; i < prior.statistics.size(); ++i) found.statistics[i].add_(prior.statistics[i], weight);
  return found;
}

void LinearGaussian::maximize(const std::vector<Tensor>& statistics) {
  for (size_t i = 0; i < statistics.size(); ++i) {
    if (!statistics[i].isfinite().all().item<bool>()) throw Divergence("the statistics of EM are not finite");
    maps()[i]->maximize(statistics[i], min_variance_);
  }
}

std::vector<Tensor> LinearGaussian::zero_statistics() const {
  std::vector<Tensor> zeros;
  for (const LinearGaussianMap* map : maps())
    zeros.push_back(torch::zeros({map->gram_size(), map->gram_size()}, torch::kDouble));
  return zeros;
}

LinearGaussian::Forecast LinearGaussian::forecast(const Batch& batch, int64_t steps) const {
  const torch::NoGradGuard no_gradient;
  const kernels::SmoothedStates smoothed = kernels::kalman_smoother(system_of(batch));
  const Tensor rows = torch::arange(batch.size()), inputs = inputs_of(batch).index({rows, batch.lengths - 1});
  const Tensor transition = transition_->weight(), noise = transition_->covariance(), emission = emission_->weight();
  Tensor state = smoothed.means.index({rows, batch.lengths - 1}), covariance = smoothed.last_covariance;
  std::vector<Tensor> states, means, variances;
  for (int64_t step = 0; step < steps; ++step) {
    state = states.emplace_back(transition_->mean(state, inputs));
    covariance = transition.matmul(covariance).matmul(transition.t()) + noise;
    means.push_back(emission_->mean(state, inputs));
    variances.push_back((emission.matmul(covariance) * emission).sum(2));
  }
  return {torch::stack(states, 1), units_->restore(torch::stack(means, 1)),
          (torch::stack(variances, 1) + emission_->covariance().diagonal()) * units_->scale().square()};
}

}  // namespace lvzoo
