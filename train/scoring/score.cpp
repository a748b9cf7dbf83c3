#include <lvzoo/core/device.h>
#include <lvzoo/inference/likelihood/annealing.h>
#include <lvzoo/models/emissions/emission.h>
#include <lvzoo/models/grammars/grammar_model.h>
#include <lvzoo/models/trivial_model.h>
#include <lvzoo/train/scoring/coherence.h>
#include <lvzoo/train/scoring/fit_guide.h>
#include <lvzoo/train/scoring/gaps.h>
#include <lvzoo/train/scoring/labels/label_scores.h>
#include <lvzoo/train/scoring/latent_usage.h>
#include <lvzoo/train/scoring/likelihood/checked_likelihood.h>
#include <lvzoo/train/scoring/score.h>

#include <fmt/format.h>

#include <numbers>

namespace lvzoo {
namespace {

// Whether an exact score after each epoch would take longer than the epoch, and the run's own guide can stand in.
bool validates_by_sampling(const Run& run) {
  constexpr double kMostConfigurations = 4096;
  const LatentSpace& latent = run.model->latent();
  if (!run.setup.uses_guide() || run.settings->scoring.evaluator == EvaluatorChoice::Exact) return false;
  if (latent.is_real_vector()) return true;
  return latent.is_combinatorial() && latent.configurations() > kMostConfigurations;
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
    score.pareto_k = found.pareto_k;
    score.parts.nll = in_order_of_file(-found.log_prob);
    if (found.samples > 0) score.samples = found.samples;
    if (found.error) score.reliable = found.reliable;
    if (examples.tokens() > 0) {
      score.tokens = examples.tokens();
      const double per_token =
          score.nll * static_cast<double>(examples.size()) / static_cast<double>(examples.tokens());
      if (has_vocabulary(examples.data().modality)) {
        // A missing word costs almost nothing, and would only dilute the mean.
        const auto tokens = static_cast<double>(examples.tokens());
        score.perplexity =
            std::exp(per_token * (tokens / (tokens - static_cast<double>(examples.data().missing_values()))));
      } else {
        score.nll_per_step = per_token * (static_cast<double>(examples.tokens()) /
                                          static_cast<double>(examples.scored_tokens(*evaluator.run().model)));
      }
    }
    if (elbo_.empty()) return score;
    score.elbo = elbo_.mean();
    score.parts.negative_elbo = in_order_of_file(-elbo_.all());
    score.reconstruction = reconstruction_.mean();
    score.kl = std::max(0.0, *score.reconstruction - *score.elbo);
    if (evaluator.kind() == NllKind::Importance) score.effective_samples = first_.effective_samples.mean();
    return score;
  }

  std::vector<float> in_order_of_file(const Tensor& values) const {
    const Tensor sorted = values.index({torch::tensor(first_.rows).argsort()}).to(torch::kFloat);
    return {sorted.data_ptr<float>(), sorted.data_ptr<float>() + sorted.numel()};
  }

 private:
  FirstEstimates first_;
  PerExample elbo_, reconstruction_;
};

// Scoring by sampling can take minutes, and this takes a moment.
void note_first_estimate(const Run& run, const EncodedDataset& examples, Observer& observer) {
  constexpr int64_t kExamples = 64, kSamples = 10;
  const Rows rows = examples.spread(kExamples);
  const Evaluator quick(run, examples, EvaluatorChoice::Importance, kSamples);
  Random random = run.random("first figure");
  PerExample log_prob;
  for (const Rows& batch : examples.in_batches(rows, kExamples, *run.model, /*guided=*/true))
    log_prob.add(quick.estimate(batch, /*with_q=*/false, random).log_prob);
  observer.note(
      fmt::format("{}: scoring; a rough upper estimate of the nll is {:.1f}, from {} examples with {} samples each",
                  examples.data().name, -log_prob.mean(), rows.size(), kSamples));
}

// The steps that a model with lags only conditions on count as missing.
Batch scored_part(const Model& model, Batch batch) {
  const Tensor scored = model.emission() != nullptr ? model.emission()->scored_steps(batch) : Tensor();
  if (!scored.defined()) return batch;
  const Tensor each = scored.unsqueeze(2).expand_as(batch.x);
  batch.observed = batch.observed.defined() ? batch.observed & each : each;
  return batch;
}

}  // namespace

Score score(const Run& run, const EncodedDataset& examples, Observer& observer) {
  if (examples.clamps_labels()) return score(run, examples.without_clamps(), observer);
  const torch::NoGradGuard no_gradient;
  const ScoringSettings& settings = run.settings->scoring;
  observer.stage("scoring");
  const Evaluator evaluator(run, examples, settings.evaluator, settings.eval_samples);
  const Run& scored = evaluator.run();
  if (scored.guide && (evaluator.kind() == NllKind::Importance || evaluator.kind() == NllKind::Ais))
    note_first_estimate(scored, examples, observer);
  LikelihoodMeter likelihood;
  PerExample own_bound, baseline;
  LabelScores labels(examples.data(), is_grammar(*run.model) ? LatentSpace{LatentKind::Tree} : run.model->latent(),
                     run.vocabulary.names.labels);
  LatentUsage usage(scored, examples);
  Coherence coherence(*run.model);
  std::optional<GapMeter> gaps;
  if (settings.gaps) gaps.emplace(scored.guide ? scored : with_fitted_guide(run, examples));

  Random random = run.random("score");
  double done = 0;
  for (const Rows& rows : evaluator.plan()) {
    observer.check_interrupt();
    observer.progress(
        std::exchange(done, done + static_cast<double>(rows.size()) / static_cast<double>(examples.size())));
    const Evaluator::Estimate estimate = evaluator.estimate(rows, /*with_q=*/true, random);
    likelihood.add(rows, estimate);
    own_bound.add(run.strategy->own_bound(*run.model, estimate.batch));
    if (run.baseline.defined())
      baseline.add(trivial_log_prob(run.model->data(), run.baseline, scored_part(*run.model, estimate.batch)));
    if (labels.apply()) {
      const Inferred inferred = evaluator.infer(estimate, random);
      labels.add(rows, (is_grammar(*run.model) ? parses_of(*run.model, estimate.batch, inferred).minimum_risk()
                                               : inferred.latent)
                           .cpu());
    }
    coherence.add(estimate.batch);
    if (gaps) gaps->add(estimate.batch, random);
    usage.add(estimate.batch, estimate.q.get(), estimate.posterior.get(), random);
  }

  observer.stage("checking the score");
  Score score = likelihood.score(evaluator, Purpose::Mean, observer);
  usage.add_to(score);
  if (!own_bound.empty()) {
    score.elbo = own_bound.mean();
    score.parts.negative_elbo = likelihood.in_order_of_file(-own_bound.all());
    score.kl = score.reconstruction = std::nullopt;
  }
  if (!baseline.empty()) score.baseline_nll = -baseline.mean();
  labels.add_to(score);
  score.npmi = coherence.npmi();
  if (gaps) gaps->add_to(score);
  return score;
}

ValidationScore validation_score(const Run& run, const EncodedDataset& examples, const Validation& validation) {
  const std::optional<NllKind> earlier = validation.earlier;
  const ScoringSettings& settings = run.settings->scoring;
  // A frozen model is judged by its ELBO, and a user who names a method that needs no annealing gets none.
  const bool plain = run.settings->training.frozen || settings.evaluator == EvaluatorChoice::Importance ||
                     settings.evaluator == EvaluatorChoice::Bound || (!validation.checked && earlier != NllKind::Ais);
  const bool exact =
      run.model->exact_is_affordable() && (earlier ? earlier == NllKind::Exact : !validates_by_sampling(run));
  // Two samples for each training example cost about a third of an epoch that takes one, with its gradient.
  const int64_t samples = settings.valid_samples > 0
                              ? settings.valid_samples
                              : std::clamp<int64_t>(2 * validation.training_examples / examples.size(), 5, 20);
  const Evaluator evaluator(
      run, examples,
      plain && !exact && !is_scored_by_particles(*run.model) ? EvaluatorChoice::Importance : EvaluatorChoice::Auto,
      samples, /*avoids_exact=*/!exact);
  Random random = run.random("validation");
  LikelihoodMeter likelihood;
  for (const Rows& rows : evaluator.plan())
    likelihood.add(rows, evaluator.estimate(rows, run.settings->training.frozen, random));
  Observer silent;
  const Score checked =
      likelihood.score(evaluator, earlier == NllKind::Ais ? Purpose::AnnealedValidation : Purpose::Validation, silent);
  if (checked.nll_kind != NllKind::Ais) return {checked};
  return {checked, likelihood.score(evaluator, Purpose::Unchecked, silent).nll};
}

double tuning_score(const Run& run, const EncodedDataset& examples, bool may_anneal) {
  constexpr int64_t kWork = 100'000;  // in evaluations of log p(x, z)
  const TrainingSettings& training = run.settings->training;
  const bool exact = run.model->exact_is_affordable() && !validates_by_sampling(run);
  const int64_t samples =
      std::min(run.settings->scoring.eval_samples, std::clamp<int64_t>(kWork / examples.size(), 10, 100));
  const Evaluator evaluator(run, examples, EvaluatorChoice::Auto, samples, /*avoids_exact=*/!exact);
  Random random = run.random("validation");
  LikelihoodMeter likelihood;
  for (const Rows& rows : evaluator.plan()) likelihood.add(rows, evaluator.estimate(rows, training.frozen, random));
  Observer silent;
  const double sampled = value_of(training.criterion(), likelihood.score(evaluator, Purpose::Unchecked, silent));
  if (exact || training.frozen || !may_anneal) return sampled;
  return std::min(sampled, likelihood.score(evaluator, Purpose::AnnealedValidation, silent).nll);
}

double label_accuracy(const Run& run, const EncodedDataset& examples) {
  constexpr int64_t kBatchSize = 256;
  const torch::NoGradGuard no_gradient;
  LabelScores labels(examples.data(), run.model->latent(), run.vocabulary.names.labels);
  Random random = run.random("validation");
  for (const Rows& rows : examples.in_batches(examples.labelled_rows(), kBatchSize, *run.model)) {
    Batch batch = examples.batch(rows, run.model->tensor_options());
    batch.labels.reset();
    labels.add(rows, infer(*run.model, batch, nullptr, random).latent.cpu());
  }
  Score score;
  labels.add_to(score);
  return score.accuracy.value_or(0);
}

NllBracket bracket(const Run& run, int64_t count) {
  constexpr int64_t kBatchSize = 32;
  const torch::NoGradGuard no_gradient;
  const Model& model = *run.model;
  const AnnealingSettings settings{run.settings->scoring.ais_steps, run.settings->scoring.ais_chains};
  require_memory_on(model.tensor_options().device(),
                    static_cast<double>(settings.chains * std::min(kBatchSize, count)) * model.footprint(1),
                    fmt::format("--ais-chains {}", settings.chains));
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
