// From an entry's differences with the reference to a verdict.
//
// The interval of a mean difference has a part for the seeds and a part for the scored examples. Each is a t interval,
// and their squares add (Banerjee 1961). The 5% chance of error is divided among every pair that could have been
// compared (Bonferroni), and under --seeds auto also among the numbers of seeds at which a verdict may be given. So all
// the intervals hold together, whichever entry was picked as the best and whenever seeds stopped being added.
#pragma once

#include <lvzoo/train/results/comparison.h>

namespace lvzoo {

struct VerdictRule {
  double margin = 0;  // the largest difference that counts as equivalent
  int64_t pairs = 1;
  bool sequential = false;
};

// What the choice of the scored examples adds to the variance of a mean difference.
struct DataNoise {
  double variance = 0;
  int64_t parts = 0;  // examples or blocks; 0 if their scores are not known
};

// `differences` is [seeds][parts]. A part's mean over the seeds still holds some of their noise, which is taken out as
// in a two-way analysis of variance.
DataNoise data_noise(const std::vector<std::vector<double>>& differences);

struct PairedDifferences {
  std::vector<double> values;  // entry less reference, for each seed that both finished; positive is worse
  int64_t seeds_tried = 0;
  // How far the true mean may lie from the measured one, for reasons that more seeds cannot remove. May be infinite.
  double overstated_by = 0;
  double understated_by = 0;
  DataNoise data;
};

struct Judgement {
  std::optional<Verdict> verdict;  // none with fewer than two seeds, or if the other doubts could change it
  double half_width = NAN;
  double from_seeds = NAN, from_data = NAN;
  std::optional<int64_t> seeds_needed;
  std::optional<int64_t> times_the_data_needed;  // where no number of seeds would settle it
};

// equivalent     the interval lies inside the margin
// worse, better  it excludes 0, and the mean lies beyond the margin
// unresolved     anything else, or too few seeds
Judgement judge(const PairedDifferences& differences, const VerdictRule& rule);

// With local optima, one of two equal entries may find the better optimum on every seed while the other finds the
// worse. The differences then have no spread to warn of it. The chance of that is at most 2 / 4^seeds, so a verdict
// waits until that is within the pair's share of the error.
int64_t fewest_seeds(const VerdictRule& rule);

// Under --seeds auto, verdicts are given at 5, 8, 12, 18, 27, ... seeds. This is the first of those above `seeds`.
int64_t next_look(int64_t seeds);

}  // namespace lvzoo
