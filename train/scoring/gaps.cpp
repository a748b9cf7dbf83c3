#include <lvzoo/inference/diagnostics/importance.h>
#include <lvzoo/inference/exact/expectations.h>
#include <lvzoo/inference/guides/refine.h>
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
  const auto elbo = [&](const Tensor& encoded) {
    auto q = local.family.distribution(batch, encoded);
    if (exact) return exact_elbo(model, batch, {[&] { return q; }});
    return importance_estimate(model, batch, *q, run_.settings->scoring.eval_samples, random).elbo;
  };
  const Tensor encoded = run_.guide->encode(batch);
  const Tensor amortized = elbo(encoded);
  const Tensor refined = elbo(local.refine(encoded, kSteps, continuous ? kRate / 4 : kRate, random));
  amortized_.add(amortized);
  refined_.add(exact ? refined.maximum(amortized) : refined);  // the larger of two noisy estimates would flatter
}

void GapMeter::add_to(Score& score) const {
  score.gaps = {.exact = score.nll_kind == NllKind::Exact && is_affordable({}, *run_.model),
                .total = -score.nll - amortized_.mean(),
                .approximation = -score.nll - refined_.mean(),
                .amortization = refined_.mean() - amortized_.mean()};
}

}  // namespace lvzoo
