#include <lvzoo/core/error.h>
#include <lvzoo/inference/exact/expectations.h>
#include <lvzoo/inference/standalone/estimator.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

// The whole of log p(x, z) is its likelihood.
class GivenModel : public Model {
 public:
  GivenModel(const DataShape& data, const LatentSpace& latent, LogJoint log_joint = {}, Tensor like = torch::empty({1}))
      : Model(data, latent), log_joint_(std::move(log_joint)), like_(std::move(like)) {}

  Terms log_prior(const Batch& /*batch*/, const Latents& /*z*/) const override { return {}; }
  Tensor log_likelihood(const Batch& batch, const Latents& z) const override {
    std::vector<int64_t> shape = z.front().sizes().vec();
    shape[1] = batch.size();
    return log_joint_(z.front().size(1) == batch.size() ? z.front() : z.front().expand(shape).contiguous());
  }
  Simulation simulate(int64_t /*count*/, Random& /*random*/, const SimulationSettings& /*settings*/) const override {
    throw ContractError("an estimator has only log p(x, z), and cannot simulate");
  }
  bool can_simulate() const override { return false; }
  torch::TensorOptions tensor_options() const override { return like_.options(); }

  // Pieces would be computed again in the backward pass, for the gradients of parameters that are not known here.
  int64_t shared_nodes_at_once(const Batch& /*batch*/) const override { return std::numeric_limits<int32_t>::max(); }
  bool exact_is_affordable() const override {
    constexpr double kMostValues = 1 << 17, kPointsOnAnAxis = 60;
    const double each =
        latent().is_continuous() ? std::pow(kPointsOnAnAxis, latent().units()) : latent().configurations();
    return each * static_cast<double>(like_.size(0)) <= kMostValues;
  }

 private:
  LogJoint log_joint_;
  Tensor like_;
};

class GivenGuide : public Guide {
 public:
  explicit GivenGuide(std::shared_ptr<Distribution> q) : Guide(nullptr), q_(std::move(q)) {}
  Tensor encode(const Batch& /*batch*/) const override { throw ContractError("an estimator has q, and no encoder"); }
  std::shared_ptr<Distribution> forward(const Batch& /*batch*/) const override { return q_; }

 private:
  std::shared_ptr<Distribution> q_;
};

DataShape shape_of_parameters(const LatentSpace& latent) { return DataShape::bits(default_family(latent)->inputs()); }

// Squashed, so that a baseline can read them as it would bits, whatever their size.
Batch as_examples(const Tensor& parameters) { return Batch::bits(parameters.detach().sigmoid()); }

}  // namespace

Refusal Estimator::why_not(const StrategyChoice& choice, const LatentSpace& latent) {
  const auto& [spec, options] = choice;
  if (!spec.stands_alone || !spec.uses_guide(options)) return "it needs more than q and log p(x, z)";
  if (spec.needs_analytic_kl(options)) return "an analytic KL term needs the prior apart from the likelihood";
  if (latent.layers() > 1 || latent.is_product() || latent.grows_with_length())
    return "it takes one layer of bits, of categories or of Gaussians";
  return spec.refusal(GivenModel(shape_of_parameters(latent), latent), options);
}

Estimator::Estimator(const StrategyChoice& choice, const LatentSpace& latent) : latent_(latent) {
  if (const auto reason = why_not(choice, latent))
    throw InputError(fmt::format("{} cannot serve a q over {}: {}", choice.spec.name, name_of(latent.kind), *reason));
  data_ = shape_of_parameters(latent);
  family_ = default_family(latent);
  if (choice.options.has("samples")) samples_ = choice.options.integer("samples");
  GivenModel model(data_, latent);
  strategy_ = register_module("strategy", choice.spec.make(model, data_, choice.options));
}

Tensor Estimator::bound(const Tensor& parameters, const LogJoint& log_joint, Random& random, int64_t step,
                        double progress) {
  const Batch batch = as_examples(parameters);
  const GivenModel model(data_, latent_, log_joint, parameters);
  const GivenGuide guide(family_->distribution(batch, parameters));
  const Step now{.model = model,
                 .guide = &guide,
                 .batch = batch,
                 .random = random,
                 .index = step,
                 .rescale = false,
                 .progress = progress};
  if (samples_ && !torch::GradMode::is_enabled()) {
    const Scored drawn = draw_and_score(now, *samples_);
    return (strategy_->model_target().samples > 1 ? drawn.with_importance_bound({}) : drawn.with_elbo({})).value;
  }
  const Objective objective = strategy_->objective(now);
  const Tensor& surrogate = objective.surrogate;
  return objective.value + gradient_of(surrogate.dim() > 1 ? surrogate.mean(0) : surrogate);
}

Tensor Estimator::exact(const Target& target, const Tensor& parameters, const LogJoint& log_joint) const {
  const Batch batch = as_examples(parameters);
  const GivenModel model(data_, latent_, log_joint, parameters);
  const bool needs_posterior = target.kind != Target::Kind::Bound;
  if (!is_affordable(target, model) || (needs_posterior && latent_.is_continuous())) return {};
  const GivenGuide guide(family_->distribution(batch, parameters));
  return exact_target(target, model, &guide, batch);
}

}  // namespace lvzoo
