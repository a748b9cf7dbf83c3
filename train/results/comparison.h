// results.json.
#pragma once

#include <lvzoo/train/results/rates.h>
#include <lvzoo/train/results/training.h>

namespace lvzoo {

enum class Verdict { Best, Better, Worse, Equivalent, Unresolved };

// As in "vimco samples=5".
inline std::string row_label(std::string name, const Varied& varied) {
  for (const auto& [option, value] : varied) name.append(" ").append(option).append("=").append(value);
  return name;
}

// One entry in one cell of the grid, as means over its finished seeds. An interval is the half-width of Student's at
// 95%.
struct SummaryRow {
  std::string inference;
  SplitName split = SplitName::Valid;
  double nll_mean = NAN;
  double nll_ci95 = NAN;
  std::optional<NllKind> nll_kind;
  std::optional<int64_t> samples;
  double train_seconds = NAN;
  int64_t seeds = 0;
  int64_t failed = 0;
  double lr = 0;
  double valid_nll_mean = NAN;
  double elbo_mean = NAN;
  double kl_mean = NAN;
  double perplexity_mean = NAN;
  double many_to_one_mean = NAN;
  double sentence_f1_mean = NAN;
  double branching_f1 = NAN;  // of the better baseline
  // From the reference row, paired by seed.
  double difference = NAN;
  double difference_ci95 = NAN;

  std::optional<Verdict> verdict;
  double verdict_ci = NAN;  // the half-width behind the verdict, at 95% for the whole table
  std::optional<int64_t>
      seeds_needed;  // about how many would settle it, if it is unsettled and any likely number would
  std::optional<int64_t> examples_needed;  // the same of scored examples, where no number of seeds would
  double seeds_ci = NAN, data_ci = NAN;    // the two parts of verdict_ci, whose squares add
  bool at_budget = false;                  // whether a budget ended a run of this row or of the reference
  std::optional<std::string> no_verdict;   // why there is none
  double nll_error_mean = NAN;

  std::optional<int64_t> train_samples;
  std::map<std::string, std::string> settings;  // the options whose values differ among the entries
  int64_t unconverged = 0;                      // seeds that were still improving
  int64_t worse_than_baseline = 0;              // seeds that lost to the trivial model

  std::string name;              // the entry's label
  std::optional<Varied> varied;  // under --vary
  int64_t group = 0;             // its place in ComparisonResult::groups
  double elbo_ci95 = NAN;
  double valid_nll_ci95 = NAN;
  // Under --audit-along: geometric means over that entry's seeds and rows of metrics.
  std::optional<double> guide_variance_along, model_variance_along;
  // Of mixtures and HMMs, on the training data.
  std::optional<double> bic, log_likelihood, free_parameters;

  std::vector<Rates> rates;  // one, unless the folds chose several
  RateChoice rate_choice = RateChoice::None;
  std::optional<double> search_seconds;
  std::optional<bool> search_at_edge;
  double nll_per_step_mean = NAN;
  std::vector<std::string> chosen_by_bic;  // what `auto` became in its runs, as in "3, full"
  size_t style = 0;                        // of its lines and markers; not in the JSON

  const std::string& entry_label() const { return name.empty() ? inference : name; }
  std::string label() const { return row_label(entry_label(), varied.value_or(Varied())); }
};

// The rows that were scored on the same data. Ranks, differences and verdicts never reach beyond one.
struct DataGroup {
  Varied varied;  // what sets it apart from the other groups
  std::string reference;
  double margin = NAN;
  std::optional<double> baseline_nll, true_nll;
};

struct ComparisonResult {
  std::string model;
  std::string data;
  std::string command;
  std::vector<double> lr_grid;
  std::vector<SummaryRow> summary;  // group by group, ranked on validation data
  std::vector<RunResult> runs;
  std::string report;  // the path of the page
  std::optional<double> true_nll;
  std::optional<double> baseline_nll;
  Criterion criterion = Criterion::Nll;  // what the differences are of
  std::string reference;                 // the entry that they are from
  double margin = NAN;
  bool automatic_seeds = false;
  std::optional<std::string> code;  // of the program that wrote this summary
  std::vector<DataGroup> groups;    // the reference, margin and nlls above are those of the first
  std::optional<std::string> audit_along;
  int64_t unfinished_runs = 0;
  bool ranked_by_bic = false;
  std::optional<int64_t> folds;
};

}  // namespace lvzoo
