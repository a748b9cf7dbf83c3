#include <lvzoo/core/error.h>
#include <lvzoo/inference/guides/product.h>
#include <lvzoo/inference/standalone/by_parts.h>
#include <lvzoo/inference/standalone/estimator.h>

#include <fmt/format.h>

namespace lvzoo::strategies {
namespace {

std::string name_in_part(const Option& option, size_t part) {
  return part == 0 ? option.name : fmt::format("{}-{}", option.name, part + 1);
}

StrategyChoice choice_for(const std::vector<StrategySpec>& parts, size_t part, const Options& options) {
  StrategyChoice choice{parts[part]};
  for (const Option& option : choice.spec.options)
    choice.options.set(option.name, options.text(name_in_part(option, part)));
  return choice;
}

class ByParts : public Strategy {
 public:
  ByParts(const std::vector<StrategySpec>& parts, const LatentSpace& latent, const Options& options) {
    for (size_t i = 0; i < parts.size(); ++i) {
      estimators_.push_back(register_module(
          fmt::format("part{}", i), std::make_shared<Estimator>(choice_for(parts, i, options), latent.parts[i])));
    }
  }

  Objective objective(const Step& step) override {
    const auto q = std::dynamic_pointer_cast<ProductDistribution>(step.guide->forward(step.batch));
    if (!q) throw ContractError("an estimator for each part needs a q that is a ProductDistribution");
    const Tensor elbo = elbo_given({}, step, *q).squeeze(0);
    if (step.kl_weight == 1) return {elbo, elbo.detach(), q};
    const torch::NoGradGuard no_gradient;
    return score(step, q, q->sample(1, step.random)).with_elbo(elbo);
  }

 private:
  // The estimators subtract all of log q, so under a KL weight the rest of it is given back here.
  static Tensor weighted_log_joint(const Latents& z, const Step& step, const Distribution& q) {
    const Terms terms = step.model.checked_log_joint_terms(step.batch, z);
    if (step.kl_weight == 1) return total(terms);
    return step.kl_weight * total(terms) + (1 - step.kl_weight) * (terms.front() + total(q.log_prob(z)));
  }

  // [S, B], given the units [S, B, units] of the earlier parts.
  Tensor elbo_given(const Latents& earlier, const Step& step, const ProductDistribution& q) {
    if (earlier.size() == estimators_.size()) return weighted_log_joint({as_units(earlier)}, step, q);
    const int64_t samples = earlier.empty() ? 1 : earlier.front().size(0), examples = step.batch.size();
    const LogJoint later = [&](const Tensor& z) {
      Latents drawn = earlier;
      for (Tensor& part : drawn) part = part.repeat({z.size(0), 1, 1});
      drawn.push_back(z.reshape({z.size(0) * samples, examples, -1}));
      return elbo_given(drawn, step, q).reshape({z.size(0), -1});
    };
    return estimators_[earlier.size()]
        ->bound(q.next_parameters(earlier, samples), later, step.random, step.index, step.progress)
        .view({samples, examples});
  }

  std::vector<std::shared_ptr<Estimator>> estimators_;
};

bool is_elbo(const Target& target) { return target.kind == Target::Kind::Bound && target.samples == 1; }

Refusal why_not_by_parts(const std::vector<StrategySpec>& parts, const LatentSpace& latent, const Options& options) {
  if (latent.parts.size() != parts.size()) {
    return fmt::format("it names {} estimators, and the latent has {}", parts.size(),
                       latent.is_product() ? fmt::format("{} parts", latent.parts.size()) : "one part");
  }
  for (size_t i = 0; i < parts.size(); ++i) {
    const StrategyChoice choice = choice_for(parts, i, options);
    Refusal reason = Estimator::why_not(choice, latent.parts[i]);
    if (!reason) {
      const Estimator built(choice, latent.parts[i]);
      if (!is_elbo(built.strategy().model_target()) || !is_elbo(built.strategy().guide_target()))
        reason = "the estimator of a part must be one of the ELBO";
    }
    if (reason) return fmt::format("for {} on {}, {}", parts[i].name, name_of(latent.parts[i].kind), *reason);
  }
  return std::nullopt;
}

}  // namespace

StrategySpec by_parts(const std::vector<StrategySpec>& parts) {
  StrategySpec spec{
      .summary = "an estimator for each part of the latent",
      .make = [parts](Model& model, const DataShape&,
                      const Options& options) { return std::make_shared<ByParts>(parts, model.latent(), options); },
      .refusal = [parts](const Model& model,
                         const Options& options) { return why_not_by_parts(parts, model.latent(), options); },

      .stands_alone = false};
  for (size_t i = 0; i < parts.size(); ++i) {
    spec.name += (i > 0 ? "+" : "") + parts[i].name;
    spec.code += parts[i].code;
    for (const Option& option : parts[i].options) spec.options.emplace_back(option).name = name_in_part(option, i);
  }
  return spec;
}

}  // namespace lvzoo::strategies
