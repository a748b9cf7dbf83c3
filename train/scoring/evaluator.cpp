#include <lvzoo/inference/diagnostics/annealing.h>
#include <lvzoo/inference/exact/expectations.h>
#include <lvzoo/train/optimization/fit_guide.h>
#include <lvzoo/train/scoring/evaluator.h>

namespace lvzoo {

Evaluator::Evaluator(const Run& run, const EncodedDataset& examples, const std::string& method, int64_t samples)
    : run_(run), examples_(examples), kind_(method), samples_(samples) {
  examples.require_room(*run.model, 1);
  if (method == "auto") kind_ = run.model->exact_is_affordable() ? "exact" : "importance";
  if (method == "refit") kind_ = "importance";
  if (method == "refit" || (!run.guide && (kind_ == "importance" || kind_ == "bound")))
    run_ = with_refitted_guide(run, examples);
}

int64_t Evaluator::samples() const {
  return kind_ == "exact" ? 0 : kind_ == "ais" ? run_.recipe.options.integer("ais-chains") : samples_;
}

std::vector<Rows> Evaluator::plan(int64_t begin, int64_t end) const {
  Rows rows(end - begin);
  std::iota(rows.begin(), rows.end(), begin);
  return examples_.in_batches(std::move(rows), kind_ == "exact" ? 256 : kind_ == "ais" ? 32 : 64, *run_.model);
}

Evaluator::Estimate Evaluator::estimate(const Rows& rows, bool with_q, Random& random) const {
  constexpr int64_t kSamplesForElboAlone = 50;
  const torch::NoGradGuard no_gradient;
  const Model& model = *run_.model;
  Estimate found{examples_.batch(rows, model.tensor_options())};
  const bool from_q = kind_ == "importance" || kind_ == "bound";
  if (from_q || with_q) found.q = run_.proposal(found.batch, random);
  if (found.q) {
    found.under_q = importance_estimate(model, found.batch, *found.q,
                                        from_q ? samples_ : std::min(samples_, kSamplesForElboAlone), random);
    if (model.exact_is_affordable() && !model.latent().is_continuous() && has_exact_elbo(model.latent(), *found.q)) {
      found.under_q.elbo = exact_elbo(model, found.batch, {[&] { return found.q; }}).to(torch::kDouble);
    }
  }

  const Options& options = run_.recipe.options;
  if (kind_ == "exact") found.log_prob = model.posterior(found.batch)->log_partition().to(torch::kDouble);
  if (kind_ == "importance") found.log_prob = found.under_q.log_likelihood;
  if (kind_ == "bound") found.log_prob = found.under_q.elbo;
  if (kind_ == "ais")
    found.log_prob = annealed_estimate(model, found.batch, {options.integer("ais-steps"), samples()}, random);
  return found;
}

Inferred Evaluator::infer(const Estimate& estimate, Random& random) const {
  if (kind_ == "exact" || run_.model->exact_is_affordable())
    return lvzoo::infer(*run_.model, estimate.batch, nullptr, random);
  const auto q = estimate.q ? estimate.q : run_.proposal(estimate.batch, random);
  return lvzoo::infer(*run_.model, estimate.batch, q.get(), random);
}

}  // namespace lvzoo
