// What a mixture or an HMM found in its training data.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace lvzoo {

// Values by name, in the order of the data's file.
template <typename Value>
using Named = std::vector<std::pair<std::string, Value>>;

// Schwarz 1978. Lower is better.
inline double bic_of(double log_likelihood, int64_t free_parameters, int64_t observations) {
  return -2 * log_likelihood + static_cast<double>(free_parameters) * std::log(observations);
}

// One of the models among which `auto` chose.
struct CandidateFit {
  int64_t size = 0;  // components or states
  std::optional<std::string> covariance;
  double log_likelihood = NAN;
  int64_t free_parameters = 0;
  double bic = NAN;
  int64_t starts = 0;
  bool degenerate = false;
  bool chosen = false;
};

// What was tried before training.
struct SearchRecord {
  int64_t starts = 0;  // 0 if the search chose only sizes
  int64_t starts_at_best = 0;
  std::vector<CandidateFit> candidates;  // empty if nothing was `auto`
};

struct FitStatistics {
  double log_likelihood = NAN;  // the total
  int64_t free_parameters = 0;
  int64_t observations = 0;  // the n of BIC: a mixture's examples, or an HMM's steps
  double aic = NAN;
  double bic = NAN;
  double entropy = NAN;  // 1 - H / (n log K), where H sums the entropy of each observation's class
  bool converged = false;
  bool degenerate = false;  // as has_collapsed or has_spurious_class says
  int64_t starts = 1;
  std::optional<int64_t> starts_at_best;
  std::optional<std::vector<CandidateFit>> candidates;
};

// One parameter of a mixture or an HMM, in the data's units. A text is empty where it does not apply.
struct ParameterEstimate {
  std::string of_class;
  std::string parameter;  // weight, start, transition, mean, deviation, correlation, probability or coefficient
  std::string column;     // for a coefficient, also "(prior)" or "(transition)"
  std::string level;      // or the next state, or the other column of a correlation
  std::string input;      // of a coefficient
  double value = NAN;
  double standard_error = NAN;
  std::optional<std::string> withheld;  // why there is no standard error
};

// One component of a mixture, or one state of an HMM.
struct ClusterSummary {
  std::string name;
  int64_t size = 0;  // the examples for which it is the likeliest, or the steps of their likeliest paths
  std::optional<std::vector<std::string>> top_words;  // or the likeliest level of the most telling columns of classes
  std::optional<Named<double>> means;                 // which are rates for counts, and probabilities for bits
  std::optional<Named<double>> deviations;
  std::optional<Named<Named<double>>> probabilities;  // of each level of each column
  std::optional<double> weight;                       // a component's prior probability
  // Of a state: its probability at the first step and in the long run, and the steps that a visit is expected to last.
  std::optional<double> start, stationary, duration;
  std::optional<std::vector<double>> transitions;  // to each state
};

}  // namespace lvzoo
