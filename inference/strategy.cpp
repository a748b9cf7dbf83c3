#include <lvzoo/core/error.h>
#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/core/log_space.h>
#include <lvzoo/inference/strategy.h>

namespace lvzoo {
namespace {

constexpr const char* kOneKindAtATime =
    "it is written for one kind of latent at a time; name an estimator for each part, as in rloo+reparam";

}  // namespace

std::shared_ptr<Distribution> Strategy::proposal(const Model& /*model*/, const Guide* guide, const Batch& batch,
                                                 Random& /*random*/) const {
  return guide != nullptr ? guide->forward(batch) : nullptr;
}

Option samples_option(int64_t fallback, int64_t fewest) {
  return Option::integer("samples", fallback, fewest, "samples per example");
}

Option temperature_option(double fallback) {
  return Option::positive("temperature", fallback, "of the relaxation, at the first step");
}

Option baseline_width_option() { return Option::integer("baseline-hidden", 100, 1, "width of the baseline networks"); }

bool no_guide(const Options& /*options*/) { return false; }

Refusal needs_discrete_latent(const Model& model, const Options& /*options*/) {
  if (model.latent().is_continuous())
    return "it is made for discrete choices, and a continuous latent is differentiable as it is";
  if (model.latent().is_product()) return kOneKindAtATime;
  if (!model.latent().is_tree()) return std::nullopt;
  return "it needs log p(x, z) and log q(z) between discrete values, and a blend of two splits is no tree: each split "
         "decides which choices exist below it";
}

Refusal needs_continuous_latent(const Model& model, const Options& /*options*/) {
  if (model.latent().is_continuous()) return std::nullopt;
  if (model.latent().is_product()) return kOneKindAtATime;
  return "it differentiates through the sample, which a discrete latent does not allow";
}

Refusal needs_blocks(const Model& model, const Options& /*options*/) {
  if (dynamic_cast<const Blockwise*>(&model) != nullptr) return std::nullopt;
  if (model.latent().is_real_vector()) return "the latent's conditionals have no closed form";
  if (model.latent().is_proportions()) return "em and vb already climb its mean-field bound, in closed form";
  if (model.latent().is_continuous()) return "it is written for blocks of discrete states";
  if (model.latent().is_tree())
    return "a tree's spans constrain each other, so the only block is the whole tree, and that is exact inference";
  return "it needs the model's expected log-density in closed form, which a nonlinear decoder does not have and a "
         "Blockwise model supplies";
}

Refusal needs_simulation(const Model& model, const Options& /*options*/) {
  if (model.can_simulate()) return std::nullopt;
  return "it trains the guide on examples that the model draws, which needs a model with `simulate`";
}

Tensor analytic_kl(const Model& model, const Distribution& q) {
  const auto prior = model.prior_distribution();
  return prior ? q.exact_kl(*prior) : Tensor();
}

Tensor log_weight_through_sample(const Step& step, const Scored& drawn) {
  Latents held = drawn.z;
  for (Tensor& layer : held) layer = layer.detach();
  return drawn.log_weight + step.kl_weight * gradient_of(total(drawn.q->log_prob(held)));
}

Tensor gradient_only_in(const Tensor& objective, const std::vector<Tensor>& parameters) {
  const auto gradients = torch::autograd::grad({objective.mean()}, parameters, {}, /*retain_graph=*/true,
                                               /*create_graph=*/false, /*allow_unused=*/true);
  Tensor sum = torch::zeros({}, objective.options());
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (gradients[i].defined()) sum = sum + (gradients[i] * parameters[i]).sum();
  }
  return gradient_of(sum);
}

Tensor Scored::importance_weights() const { return kernels::softmax_of_columns(log_weight); }

Objective Scored::with_elbo(const Tensor& surrogate) const {
  return {surrogate, true_log_weight.size(0) == 1 ? true_log_weight[0] : true_log_weight.mean(0), q};
}

Objective Scored::with_importance_bound(const Tensor& surrogate) const {
  return {surrogate, log_mean_exp(true_log_weight, 0), q};
}

Scored score(const Step& step, std::shared_ptr<Distribution> q, const Draw& draw) {
  if (draw.log_prob.empty()) throw ContractError("the draw from q has no log_prob; it needs a term for each layer");
  Scored scored{std::move(q), draw.z, step.model.checked_log_joint_terms(step.batch, draw.z), draw.log_prob};
  if (step.samples_scored != nullptr) *step.samples_scored += draw.z.front().size(0);
  scored.log_p = total(scored.model_terms);
  scored.log_q = total(scored.guide_terms);
  scored.log_weight = scored.log_p - scored.log_q;
  scored.true_log_weight = scored.log_weight.detach();
  if (step.kl_weight != 1) {
    for (Tensor& prior : std::span(scored.model_terms).subspan(1)) prior = step.kl_weight * prior;
    scored.log_p = total(scored.model_terms);
    scored.log_weight = scored.log_p - step.kl_weight * scored.log_q;
  }
  return scored;
}

Scored draw_and_score(const Step& step, int64_t samples, Sampler& sampler) {
  if (step.guide == nullptr) {
    throw ContractError("the strategy draws from the guide, but its StrategySpec::uses_guide says that it has none");
  }
  const auto q = step.guide->forward(step.batch);
  return score(step, q, q->draw(samples, sampler));
}

Scored draw_and_score(const Step& step, int64_t samples) {
  Sampler hard(step.random);
  return draw_and_score(step, samples, hard);
}

}  // namespace lvzoo
