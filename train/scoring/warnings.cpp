#include <lvzoo/train/config/settings.h>
#include <lvzoo/train/data/parsing/messages.h>
#include <lvzoo/train/scoring/warnings.h>

#include <fmt/format.h>

namespace lvzoo {

Warning unreliable_score(NllKind kind, double error, bool annealed_from_guide) {
  const char* remedy = kind == NllKind::Particles ? "raise --eval-samples"
                       : kind == NllKind::Importance
                           ? "raise --eval-samples, or leave --evaluator at auto, which anneals where it can"
                       : annealed_from_guide ? "raise --ais-steps, or train a better guide"
                                             : "raise --ais-steps";
  const std::string amount = std::isfinite(error) ? fmt::format("{:.3g} nats", error) : "any amount";
  return {WarningKind::UnreliableScore,
          fmt::format("the score is unreliable: its nll may be too high by {}; {}", amount, remedy)};
}

std::vector<Warning> warnings(const Score& score) {
  constexpr double kRounding = 0.001;  // a model of one component is the trivial one, apart from its smoothing
  std::vector<Warning> found;
  if (std::isfinite(score.nll) && score.baseline_nll &&
      score.nll - *score.baseline_nll > kRounding * std::abs(*score.baseline_nll)) {
    found.push_back(
        {WarningKind::WorseThanBaseline,
         fmt::format(
             "the nll of {:.2f} is worse than the {:.2f} of a trivial model, which draws every value independently",
             score.nll, *score.baseline_nll)});
  }
  if (!score.reliable.value_or(true)) {
    found.push_back(unreliable_score(score.nll_kind, score.nll_error.value(), score.annealed_examples.has_value()));
  }
  if (score.collapsed.value_or(false)) {
    found.push_back({WarningKind::Collapse,
                     "posterior collapse: the latent is unused, and says almost nothing about the example. "
                     "See --kl-annealing, --free-bits, --word-dropout, --autoencoder-epochs and --encoder-updates"});
  }
  if (score.impossible > 0) {
    found.push_back({WarningKind::Impossible,
                     fmt::format("{} examples are impossible under the model, so there is no nll", score.impossible)});
  }
  if (const auto branching = std::max(score.right_branching_f1, score.left_branching_f1);
      score.sentence_f1 < branching) {
    found.push_back({WarningKind::WorseThanBranching,
                     fmt::format("the grammar's sentence F1 of {:.3f} is below the {:.3f} of always branching {}",
                                 score.sentence_f1.value_or(0), branching.value_or(0),
                                 branching == score.right_branching_f1 ? "right" : "left")});
  }
  return found;
}

std::optional<Warning> degenerate(const Run& run) {
  const torch::NoGradGuard no_gradient;
  const Tensor pairs = run.model->emission() != nullptr ? run.model->emission()->degenerate() : Tensor();
  if (!pairs.defined() || pairs.size(0) == 0) return std::nullopt;
  const Names& names = run.vocabulary.names;
  const auto column = pairs[0][1].item<int64_t>();
  const std::string where = column < 0
                                ? "along a combination of columns"
                                : "in the column " + excerpt(names.column_titles(run.model->data().size)[column]);
  return Warning{
      WarningKind::Degenerate,
      fmt::format("{} {} has no variance {}{}. It holds too few distinct rows, or the data does not vary there, so "
                  "the nll depends on --min-variance",
                  run.model->latent().is_per_position() ? "state" : "component",
                  names.title_of(pairs[0][0].item<int64_t>()), where,
                  pairs.size(0) > 1 ? fmt::format(", and there are {} more such cases", pairs.size(0) - 1) : "")};
}

std::string advice_on_divergence(const Run& run) {
  if (run.strategy->is_closed_form()) {
    for (const char* prior : {"smoothing", "concentration"}) {
      if (run.setup.options.has(prior)) return fmt::format("try a --{} nearer to its default", prior);
    }
    return "try --precision float64";
  }
  const TrainingSettings& training = run.settings->training;
  const bool own_guide_rate = run.setup.uses_guide() && training.guide_lr > 0;
  const char* rates = !own_guide_rate ? "--lr" : training.frozen ? "--guide-lr" : "--lr or --guide-lr";
  return fmt::format("try a lower {}, or {} --clip", rates, training.clip > 0 ? "a lower" : "some");
}

}  // namespace lvzoo
