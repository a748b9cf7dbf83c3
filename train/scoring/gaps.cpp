#include <lvzoo/inference/exact/expectations.h>
#include <lvzoo/inference/guides/refine.h>
#include <lvzoo/inference/likelihood/importance.h>
#include <lvzoo/train/config/settings.h>
#include <lvzoo/train/scoring/gaps.h>

namespace lvzoo {

void GapMeter::add(const Batch& batch, Random& random) {
  constexpr int64_t kSteps = 200;
  constexpr double kRate = 0.2;
  const Model& model = *run_.model;
  const bool exact = is_affordable({}, model);
  const bool continuous = model.latent().is_continuous();
  const LocalProblem local{model, run_.guide->family(), batch, exact && !continuous ? 0 : 16};
  const auto estimate = [&](const Tensor& encoded) -> ImportanceEstimate {
    auto q = local.family.distribution(batch, encoded);
    if (exact) return {.elbo = exact_elbo(model, batch, {[&] { return q; }})};
    return importance_estimate(model, batch, *q, run_.settings->scoring.eval_samples, random);
  };
  const Tensor encoded = run_.guide->encode(batch);
  const Tensor amortized = estimate(encoded).elbo;
  const ImportanceEstimate refined = estimate(local.refine(encoded, kSteps, continuous ? kRate / 4 : kRate, random));
  amortized_.add(amortized);
  refined_.add(exact ? refined.elbo.maximum(amortized)
                     : refined.elbo);  // the larger of two noisy estimates would flatter
  log_prob_.add(exact ? model.posterior(batch)->log_partition() : refined.log_likelihood);
}

void GapMeter::add_to(Score& score) const {
  // Both are lower bounds on log p(x), so the higher is the better. The refined q's never lies below its own ELBO.
  const bool exact = is_affordable({}, *run_.model);
  const double log_prob = exact ? log_prob_.mean() : std::max(-score.nll, log_prob_.mean());
  score.gaps = {.exact = exact,
                .total = log_prob - amortized_.mean(),
                .approximation = log_prob - refined_.mean(),
                .amortization = refined_.mean() - amortized_.mean()};
  if (!exact && score.nll_error) score.gaps->error = std::max(0.0, *score.nll_error - score.nll - log_prob);
}

}  // namespace lvzoo
