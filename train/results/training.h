// The records of one training run.
#pragma once

#include <lvzoo/train/results/fit.h>
#include <lvzoo/train/results/score.h>

#include <algorithm>
#include <array>
#include <limits>
#include <map>

namespace lvzoo {

// The trace of the covariance of one strategy's gradient, per example.
struct GradientVariances {
  std::string inference;
  std::optional<double> model_variance, guide_variance;
};

// A row of metrics.jsonl, made after each epoch or every --log-every steps.
struct EpochRecord {
  int64_t restart = 0;
  int64_t epoch = 0;  // that the last step belonged to, from 1
  int64_t step = 0;
  double seconds = 0;
  double train_objective = NAN;
  std::optional<double> model_variance, guide_variance;
  std::optional<double> valid_nll, valid_elbo, valid_kl;
  std::optional<NllKind> valid_nll_kind;
  std::optional<int64_t> valid_samples;
  std::optional<double> share_of_pass;  // of the training examples, if --max-seconds ended the epoch early
  std::optional<std::vector<GradientVariances>> along;  // of the run's own strategy, and then of each in --audit-with
  std::optional<double> valid_accuracy;                 // under --supervised, where it chooses the epoch
  std::optional<double> valid_importance_nll;           // before annealing, if valid_nll was annealed

  // Lower is better. With no validation data, it is of the training objective.
  double score(Criterion criterion) const {
    const double validated = criterion == Criterion::Nll ? valid_nll.value_or(NAN) : -valid_elbo.value_or(NAN);
    return std::isfinite(validated) ? validated : -train_objective;
  }
};

using Curve = std::vector<EpochRecord>;

// Where training stands. With the tensors, this is all that a checkpoint holds, because every random stream is a
// function of the seed and these counters.
struct Progress {
  static constexpr double kNone = std::numeric_limits<double>::max();

  int64_t restart = 0;
  int64_t epoch = 0;  // finished in this restart
  int64_t batch = 0;  // finished in this epoch
  int64_t step = 0;   // finished in this restart
  int64_t total_epochs = 0;
  int64_t total_steps = 0;
  double seconds = 0;        // evaluation excluded
  double objective_sum = 0;  // over this epoch's examples so far
  int64_t examples = 0;
  std::vector<double> objectives;  // the mean over each finished epoch of this restart
  bool converged = false;
  double restart_best = kNone;
  int64_t stale_epochs = 0;
  double best = kNone;  // the lowest validation criterion, over all restarts
  int64_t best_epoch = 0;
  std::string failure;
  Curve curve;
  double objective_since_record = 0;
  int64_t examples_since_record = 0;
  int64_t best_step = 0;
  double total_seconds = 0;  // as in RunResult, up to the checkpoint that this was read from
  SearchRecord search;

  int64_t epochs_begun() const { return total_epochs + (batch > 0 ? 1 : 0); }
  bool has_record_of_restart() const { return !curve.empty() && curve.back().restart == restart; }
};

// The values that --vary gave to a run, by option, as they were typed.
using Varied = std::map<std::string, std::string>;

enum class SplitName { Train, Valid, Test };

// result.json.
struct RunResult {
  std::string model;
  std::string inference;
  int64_t seed = 0;
  double lr = 0;
  bool ok = true;
  std::string stopped;  // why
  int64_t epochs = 0;
  int64_t best_epoch = 0;
  int64_t steps = 0;
  double train_seconds = 0;
  int64_t parameters = 0;
  int64_t vocabulary_size = 0;
  std::string version;
  std::string data_hash;
  std::optional<Score> valid, test;
  std::optional<Score> train;  // only where there is no validation data
  std::optional<double> true_nll;
  std::optional<std::string> path;  // of its folder, in a comparison
  std::vector<Warning> warnings;
  std::string code;                      // the builds that trained it
  std::optional<int64_t> train_samples;  // for each example in a step, if the strategy draws any
  std::optional<int64_t> best_step;
  int64_t records = 0;           // rows of metrics.jsonl
  std::optional<Varied> varied;  // in a comparison
  std::optional<std::vector<ClusterSummary>> clusters, topics;
  std::optional<double> total_seconds;  // from reading the data to the report, over all the times that it was resumed
  std::optional<std::vector<ClusterSummary>> states;
  std::optional<FitStatistics> fit;
  std::optional<std::vector<ParameterEstimate>> estimates;
  std::optional<std::string> fold;        // in a comparison under --folds
  std::optional<double> best_validation;  // the lowest score on its curve, in a tuned comparison; not in the JSON

  bool stopped_by_budget() const { return stopped == "epochs" || stopped == "steps" || stopped == "max-seconds"; }
  bool has_score_of(NllKind kind) const {
    return std::ranges::any_of(std::array{&valid, &test, &train},
                               [&](auto* score) { return *score && (*score)->nll_kind == kind; });
  }
  bool warns_of(WarningKind kind) const { return std::ranges::count(warnings, kind, &Warning::kind) > 0; }

  const std::optional<Score>& on(SplitName split) const {
    return split == SplitName::Test ? test : split == SplitName::Valid ? valid : train;
  }
  std::optional<Score>& reported() { return test ? test : train ? train : valid; }
  // The split that is reported, and the one on which choices are made, which is never the test split.
  SplitName reported_split() const { return test ? SplitName::Test : selection_split(); }
  SplitName selection_split() const { return train ? SplitName::Train : SplitName::Valid; }
};

}  // namespace lvzoo
