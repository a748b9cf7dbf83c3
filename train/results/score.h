// What held-out data says about a model. docs/commands.md describes each field under its JSON key.
// Nothing in this folder depends on LibTorch. Throughout it, an empty optional does not apply, and a number that is
// not finite could not be computed.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace lvzoo {

// How log p(x) was found.
enum class NllKind { Exact, Importance, Ais, Bound, Particles };

// log p(x) - ELBO, and its two parts (Cremer, Li and Duvenaud 2018).
struct InferenceGaps {
  bool exact = false;
  double total = NAN;
  double approximation = NAN;
  double amortization = NAN;
  std::optional<double> error;  // by how much the first two may be too low, because log p(x) is an estimate
};

enum class WarningKind {
  WorseThanBaseline,
  Unconverged,
  UnreliableScore,
  Collapse,
  Impossible,
  NoEffect,
  Degenerate,
  WorseThanBranching,
  OneStep  // only in stored results
};

struct Warning {
  WarningKind kind = WarningKind::UnreliableScore;
  std::string message;
};

// The parts of a score whose mean it is: the examples in the file's order, or blocks of a single series. They are in
// scores.safetensors, and not in the JSON.
struct ScoreParts {
  std::vector<float> nll, negative_elbo;
};

struct Score {
  int64_t examples = 0;
  std::optional<int64_t> tokens;
  double nll = NAN;
  double nll_stderr = NAN;
  NllKind nll_kind = NllKind::Exact;
  int64_t impossible = 0;
  std::optional<int64_t> samples;
  std::optional<double> perplexity;

  // Under q.
  std::optional<double> elbo, reconstruction, kl, effective_samples;

  // How much of the latent is in use.
  std::optional<int64_t> active_units;
  std::optional<std::vector<double>> kl_by_dimension;
  std::optional<double> mutual_information;
  std::optional<bool> collapsed;

  // Against the data's labels.
  std::optional<double> many_to_one, one_to_one, v_measure, bracket_f1;

  std::optional<InferenceGaps> gaps;
  std::optional<double> true_nll;

  // For an estimate of log p(x): by how much its check found that nll may be too high, and whether that is tolerated.
  std::optional<double> nll_error;
  std::optional<bool> reliable;
  std::optional<int64_t> ais_steps, annealed_examples;

  std::optional<double> baseline_nll;
  std::optional<std::vector<Warning>> warnings;  // from `eval`; a run's are in its result

  std::optional<double> nll_per_step;  // for sequences of typed columns
  std::optional<double> accuracy;      // of a run whose components or states are labels
  // Means over sentences, and the two baselines again over the corpus, as bracket_f1 is.
  std::optional<double> sentence_f1, right_branching_f1, left_branching_f1;
  std::optional<double> right_branching_bracket_f1, left_branching_bracket_f1;

  std::optional<double> pareto_k;  // the median over the examples
  std::optional<double> npmi;      // the coherence of the topics
  ScoreParts parts;
};

// Bounds from both sides on the nll of simulated examples.
struct NllBracket {
  int64_t examples = 0;
  double nll_lower = NAN;
  double nll_upper = NAN;
  double width_stderr = NAN;
  std::optional<double> nll_exact;
};

// What early stopping and rankings minimize. A frozen model cannot change its nll, so its guides compete on the ELBO.
// Models of different sizes that have no held-out data compete on BIC, which is no part of a Score.
enum class Criterion { Nll, NegativeElbo, Bic };

// What tolerances and margins are shares of. A density depends on the units of the data, so the size of an nll of real
// values is taken to be that of as many standard normal ones.
inline double size_in_no_units(double nll, double real_values) {
  constexpr double kEntropyOfStandardNormal = 1.4189;
  return real_values > 0 ? kEntropyOfStandardNormal * real_values : std::abs(nll);
}

// Infinite where the score has none.
inline double value_of(Criterion criterion, const Score& score) {
  const double value = criterion == Criterion::NegativeElbo ? -score.elbo.value_or(NAN) : score.nll;
  return std::isfinite(value) ? value : INFINITY;
}

}  // namespace lvzoo
