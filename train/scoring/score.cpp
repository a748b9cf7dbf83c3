#include <lvzoo/inference/diagnostics/annealing.h>
#include <lvzoo/models/support/error.h>
#include <lvzoo/train/optimization/fit_guide.h>
#include <lvzoo/train/scoring/evaluator.h>
#include <lvzoo/train/scoring/gaps.h>
#include <lvzoo/train/scoring/label_scores.h>
#include <lvzoo/train/scoring/latent_usage.h>
#include <lvzoo/train/scoring/score.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

class LikelihoodMeter {
 public:
  void add(const Evaluator::Estimate& estimate) {
    log_prob_.add(estimate.log_prob);
    elbo_.add(estimate.under_q.elbo);
    reconstruction_.add(estimate.under_q.reconstruction);
    effective_samples_.add(estimate.under_q.effective_samples);
  }

  Score score(const Evaluator& evaluator, const EncodedDataset& examples) const {
    const Tensor log_prob = log_prob_.all();
    if (log_prob.isnan().any().item<bool>()) throw Divergence("a held-out score is not a number");
    Score score{.examples = examples.size(),
                .nll = -log_prob_.mean(),
                .nll_stderr = standard_error(log_prob),
                .nll_kind = evaluator.kind(),
                .impossible = log_prob.isneginf().sum().item<int64_t>()};
    if (evaluator.samples() > 0) score.samples = evaluator.samples();
    if (examples.tokens() > 0) {
      score.tokens = examples.tokens();
      score.perplexity =
          std::exp(score.nll * static_cast<double>(examples.size()) / static_cast<double>(examples.tokens()));
    }
    if (elbo_.empty()) return score;
    score.elbo = elbo_.mean();
    score.reconstruction = reconstruction_.mean();
    score.kl = std::max(0.0, *score.reconstruction - *score.elbo);
    if (evaluator.kind() == NllKind::Importance) score.effective_samples = effective_samples_.mean();
    return score;
  }

 private:
  PerExample log_prob_, elbo_, reconstruction_, effective_samples_;
};

}  // namespace

Score score(const Run& run, const EncodedDataset& examples) {
  const torch::NoGradGuard no_gradient;
  const ScoringSettings& settings = run.settings->scoring;
  const Evaluator evaluator(run, examples, settings.evaluator, settings.eval_samples);
  const Run& scored = evaluator.run();
  LikelihoodMeter likelihood;
  PerExample own_bound;
  LabelScores labels(examples.data(), run.model->latent());
  LatentUsage usage(scored, examples);
  std::optional<GapMeter> gaps;
  if (settings.gaps) gaps.emplace(scored.guide ? scored : with_refitted_guide(run, examples));

  Random random = run.random("score");
  for (const Rows& rows : evaluator.plan()) {
    const Evaluator::Estimate estimate = evaluator.estimate(rows, /*with_q=*/true, random);
    likelihood.add(estimate);
    own_bound.add(run.strategy->own_bound(*run.model, estimate.batch));
    if (labels.apply()) labels.add(rows, evaluator.infer(estimate, random).latent.cpu());
    if (gaps) gaps->add(estimate.batch, random);
    usage.add(estimate.batch, estimate.q.get(), random);
  }

  Score score = likelihood.score(evaluator, examples);
  usage.add_to(score);
  if (!own_bound.empty() && evaluator.kind() != NllKind::Bound) {
    score.elbo = own_bound.mean();
    score.kl = score.reconstruction = std::nullopt;
  }
  labels.add_to(score);
  if (gaps) gaps->add_to(score);
  return score;
}

Score validation_score(const Run& run, const EncodedDataset& examples) {
  const Evaluator evaluator(run, examples, EvaluatorChoice::Auto, run.settings->scoring.valid_samples);
  Random random = run.random("validation");
  LikelihoodMeter likelihood;
  for (const Rows& rows : evaluator.plan())
    likelihood.add(evaluator.estimate(rows, run.settings->training.frozen, random));
  return likelihood.score(evaluator, examples);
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

std::vector<std::string> warnings(const Score& score) {
  std::vector<std::string> found;
  if (score.collapsed.value_or(false)) {
    found.emplace_back(
        "posterior collapse: the latent is unused, and says almost nothing about the example. "
        "See --kl-annealing, --free-bits, --word-dropout, --autoencoder-epochs and --encoder-updates");
  }
  if (score.impossible > 0) {
    found.push_back(fmt::format("{} examples are impossible under the model, so there is no nll", score.impossible));
  }
  return found;
}

}  // namespace lvzoo
