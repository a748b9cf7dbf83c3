#include <lvzoo/inference/diagnostics/annealing.h>
#include <lvzoo/train/optimization/fit_guide.h>
#include <lvzoo/train/scoring/checked_likelihood.h>
#include <lvzoo/train/scoring/gaps.h>
#include <lvzoo/train/scoring/labels/label_scores.h>
#include <lvzoo/train/scoring/latent_usage.h>
#include <lvzoo/train/scoring/score.h>

namespace lvzoo {
namespace {

// log p(x), [B], with every bit or word drawn independently at these frequencies.
Tensor baseline_log_prob(const Tensor& frequency, ValueKind values, const Batch& batch) {
  const Tensor chances = frequency.to(batch.x.device(), torch::kDouble);
  switch (values) {
    case ValueKind::Bit:
      return chances.where(batch.x > 0, 1 - chances).log().sum(1);
    case ValueKind::Token:
      return chances.index({batch.x}).log().where(batch.mask, 0).sum(1);
  }
  throw std::logic_error("unknown kind of value");
}

class LikelihoodMeter {
 public:
  void add(const Rows& rows, const Evaluator::Estimate& estimate) {
    first_.add(rows, estimate);
    elbo_.add(estimate.under_q.elbo);
    reconstruction_.add(estimate.under_q.reconstruction);
  }

  Score score(const Evaluator& evaluator, Purpose purpose, Observer& observer) const {
    const EncodedDataset& examples = evaluator.examples();
    const CheckedLikelihood found = check_likelihood(evaluator, first_, purpose, observer);
    Score score{.examples = examples.size(),
                .nll = -found.mean,
                .nll_stderr = found.mean_stderr,
                .nll_kind = found.kind,
                .impossible = found.log_prob.isneginf().sum().item<int64_t>(),
                .nll_error = found.error,
                .ais_steps = found.ais_steps,
                .annealed_examples = found.annealed_examples};
    if (found.samples > 0) score.samples = found.samples;
    if (found.error) score.reliable = found.reliable;
    if (examples.tokens() > 0) {
      score.tokens = examples.tokens();
      score.perplexity =
          std::exp(score.nll * static_cast<double>(examples.size()) / static_cast<double>(examples.tokens()));
    }
    if (elbo_.empty()) return score;
    score.elbo = elbo_.mean();
    score.reconstruction = reconstruction_.mean();
    score.kl = std::max(0.0, *score.reconstruction - *score.elbo);
    if (evaluator.kind() == NllKind::Importance) score.effective_samples = first_.effective_samples.mean();
    return score;
  }

 private:
  FirstEstimates first_;
  PerExample elbo_, reconstruction_;
};

}  // namespace

Score score(const Run& run, const EncodedDataset& examples, Observer& observer) {
  const torch::NoGradGuard no_gradient;
  const ScoringSettings& settings = run.settings->scoring;
  const Evaluator evaluator(run, examples, settings.evaluator, settings.eval_samples);
  const Run& scored = evaluator.run();
  LikelihoodMeter likelihood;
  PerExample own_bound, baseline;
  LabelScores labels(examples.data(), run.model->latent());
  LatentUsage usage(scored, examples);
  std::optional<GapMeter> gaps;
  if (settings.gaps) gaps.emplace(scored.guide ? scored : with_fitted_guide(run, examples));

  Random random = run.random("score");
  for (const Rows& rows : evaluator.plan()) {
    observer.check_interrupt();
    const Evaluator::Estimate estimate = evaluator.estimate(rows, /*with_q=*/true, random);
    likelihood.add(rows, estimate);
    own_bound.add(run.strategy->own_bound(*run.model, estimate.batch));
    if (run.baseline.defined())
      baseline.add(baseline_log_prob(run.baseline, run.model->data().values(), estimate.batch));
    if (labels.apply()) labels.add(rows, evaluator.infer(estimate, random).latent.cpu());
    if (gaps) gaps->add(estimate.batch, random);
    usage.add(estimate.batch, estimate.q.get(), random);
  }

  Score score = likelihood.score(evaluator, Purpose::Mean, observer);
  usage.add_to(score);
  if (!own_bound.empty()) {
    score.elbo = own_bound.mean();
    score.kl = score.reconstruction = std::nullopt;
  }
  if (!baseline.empty()) score.baseline_nll = -baseline.mean();
  labels.add_to(score);
  if (gaps) gaps->add_to(score);
  return score;
}

Score validation_score(const Run& run, const EncodedDataset& examples, bool annealed) {
  const ScoringSettings& settings = run.settings->scoring;
  // A frozen model is judged by its ELBO, and a user who names a method that needs no annealing gets none.
  const bool plain = run.settings->training.frozen || settings.evaluator == EvaluatorChoice::Importance ||
                     settings.evaluator == EvaluatorChoice::Bound;
  const EvaluatorChoice method =
      plain && !run.model->exact_is_affordable() ? EvaluatorChoice::Importance : EvaluatorChoice::Auto;
  const Evaluator evaluator(run, examples, method, settings.valid_samples);
  Random random = run.random("validation");
  LikelihoodMeter likelihood;
  for (const Rows& rows : evaluator.plan())
    likelihood.add(rows, evaluator.estimate(rows, run.settings->training.frozen, random));
  Observer silent;
  return likelihood.score(evaluator, annealed ? Purpose::AnnealedValidation : Purpose::Validation, silent);
}

NllBracket bracket(const Run& run, int64_t count) {
  constexpr int64_t kBatchSize = 32;
  const torch::NoGradGuard no_gradient;
  const Model& model = *run.model;
  const AnnealingSettings settings{run.settings->scoring.ais_steps, run.settings->scoring.ais_chains};
  Random random = run.random("bracket");
  PerExample forward, reverse, exact;
  for (int64_t done = 0; done < count; done += kBatchSize) {
    // A sentence cut at the maximum length is scored as the prefix that it is, so its latent is still exact.
    const Simulation simulation = model.checked_simulate(std::min(kBatchSize, count - done), random, {});
    forward.add(annealed_estimate(model, simulation.batch, settings, random));
    reverse.add(reverse_annealed_estimate(model, simulation, settings, random));
    if (model.exact_is_affordable()) exact.add(model.posterior(simulation.batch)->log_partition());
  }
  return {count, -reverse.mean(), -forward.mean(), standard_error(reverse.all() - forward.all()),
          exact.empty() ? std::nullopt : std::optional(-exact.mean())};
}

}  // namespace lvzoo
