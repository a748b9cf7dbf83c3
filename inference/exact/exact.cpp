// Gradients with no sampling.
//
// exact      the gradient of log p(x) = log sum_z p(x, z), by enumeration, dynamic programming or quadrature
// enumerate  the gradient of the ELBO sum_z q(z | x) (log p(x, z) - log q(z | x)), with a learned q
#include <lvzoo/inference/exact/expectations.h>
#include <lvzoo/inference/strategies.h>

namespace lvzoo::strategies {
namespace {

struct Exact : Strategy {
  explicit Exact(const Options& /*options*/) {}

  Objective objective(const Step& step) override {
    const Tensor log_marginal = step.model.posterior(step.batch)->log_partition();
    return {log_marginal, log_marginal.detach()};
  }
  Target model_target() const override { return {Target::Kind::Likelihood}; }
};

struct Enumerate : Strategy {
  explicit Enumerate(const Options& /*options*/) {}

  Objective objective(const Step& step) override {
    const GuideGraph q = GuideGraph::of(*step.guide, step.batch);
    const Tensor surrogate = exact_elbo(step.model, step.batch, q, step.kl_weight);
    const torch::NoGradGuard no_gradient;
    return {surrogate, step.kl_weight == 1 ? surrogate.detach() : exact_elbo(step.model, step.batch, q)};
  }
};

}  // namespace

StrategySpec exact() {
  return {.name = "exact",
          .summary = "gradient of the exact marginal likelihood",
          .make = from_options<Exact>,
          .refusal = [](const Model& model, const Options&) { return model.why_intractable(); },
          .uses_guide = no_guide,
          .honours_kl_weight = false};
}

StrategySpec enumerate() {
  return {.name = "enumerate",
          .summary = "exact gradient of the ELBO with a learned q",
          .make = from_options<Enumerate>,
          .refusal = [](const Model& model, const Options&) -> Refusal {
            if (model.latent().is_continuous()) return "a continuous latent has no values to enumerate";
            return model.why_intractable();
          }};
}

}  // namespace lvzoo::strategies
