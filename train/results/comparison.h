// results.json.
#pragma once

#include <lvzoo/train/results/training.h>

namespace lvzoo {

// One entry, as means over its finished seeds. An interval is the half-width of Student's at 95%.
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
  // From the first row, paired by seed.
  double difference = NAN;
  double difference_ci95 = NAN;
  std::optional<bool> tied_with_best;
};

struct ComparisonResult {
  std::string model;
  std::string data;
  std::string command;
  std::vector<double> lr_grid;
  std::vector<SummaryRow> summary;  // ranked on validation data
  std::vector<RunResult> runs;
  std::string report;  // the path of the page
  std::optional<double> true_nll;
};

}  // namespace lvzoo
