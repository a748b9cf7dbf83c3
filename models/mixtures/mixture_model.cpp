#include <lvzoo/models/distributions/categorical.h>
#include <lvzoo/models/mixtures/mixture_model.h>
#include <lvzoo/models/networks/layers.h>

namespace lvzoo {
namespace {

// With one block, the best q is the posterior and the bound is tight from the start.
class TightBound : public FactorizedBound {
 public:
  explicit TightBound(std::unique_ptr<Structure> posterior) : posterior_(std::move(posterior)) {}
  void sweep() override {}
  Tensor value() const override { return posterior_->log_partition(); }

 private:
  std::unique_ptr<Structure> posterior_;
};

}  // namespace

MixtureModel::MixtureModel(const DataShape& data, int64_t components)
    : Model(data, {LatentKind::Category, {components}}),
      prior_(register_parameter("prior", initial_weights({components}, 0))) {}

Terms MixtureModel::log_prior(const Batch& batch, const Latents& z) const {
  return Categorical(prior_for(batch)).log_prob(z);
}

std::shared_ptr<Distribution> MixtureModel::prior_distribution() const {
  return std::make_shared<Categorical>(prior_.unsqueeze(0));
}

Simulation MixtureModel::simulate(int64_t count, Random& random, const SimulationSettings& settings) const {
  const torch::NoGradGuard no_gradient;
  Tensor logits = prior_;
  if (const Tensor& inputs = settings.inputs; inputs.defined())
    logits = prior_for({.inputs = inputs.dim() == 3 ? inputs.select(1, 0) : inputs});
  const Tensor z = random.category(logits, {1, count, prior_.size(0)});
  return {emit(z.squeeze(0).argmax(1), random, settings), {z}};
}

Latents MixtureModel::resample(const Batch& batch, const Latents& z, double likelihood_power, Random& random) const {
  const torch::NoGradGuard no_gradient;
  const Nodes all = all_latents(batch);
  const Tensor logits = prior_for(batch) + likelihood_power * log_likelihood(batch, all.make(0, all.count)).t();
  return {random.category(logits, z.front().sizes())};
}

std::unique_ptr<FactorizedBound> MixtureModel::factorized_bound(const Batch& batch, bool /*whole_chains*/) const {
  return std::make_unique<TightBound>(posterior(batch));
}

}  // namespace lvzoo
