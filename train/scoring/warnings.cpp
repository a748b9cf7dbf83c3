#include <lvzoo/train/scoring/warnings.h>

#include <fmt/format.h>

namespace lvzoo {

Warning unreliable_score(NllKind kind, double error, bool annealed_from_guide) {
  const char* remedy = kind == NllKind::Importance ? "raise --eval-samples, or leave --evaluator at auto, which anneals"
                       : annealed_from_guide       ? "raise --ais-steps, or train a better guide"
                                                   : "raise --ais-steps";
  return {WarningKind::UnreliableScore,
          fmt::format("the score is unreliable: its nll may be too high by {:.3g} nats; {}", error, remedy)};
}

std::vector<Warning> warnings(const Score& score) {
  std::vector<Warning> found;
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
  return found;
}

}  // namespace lvzoo
