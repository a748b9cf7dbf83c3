// From an entry's differences with the reference, seed by seed, to a verdict.
//
// Each pair of entries gets a paired t interval. The 5% chance of error is divided among every pair that could have
// been compared (Bonferroni), and under --seeds auto also among the numbers of seeds at which a verdict may be given.
// So all the intervals hold together, whichever entry was picked as the best and whenever seeds stopped being added.
// That takes the differences to be roughly normal; see kSeedsForLocalOptima for where they are not.
#pragma once

#include <lvzoo/train/results/comparison.h>

namespace lvzoo {

struct VerdictRule {
  double margin = 0;  // the largest difference that counts as equivalent
  int64_t pairs = 1;
  bool sequential = false;
};

struct PairedDifferences {
  std::vector<double> values;  // entry less reference, for each seed that both finished; positive is worse
  int64_t seeds_tried = 0;
  // How far the true mean may lie from the measured one, for reasons that more seeds cannot remove. May be infinite.
  double overstated_by = 0;
  double understated_by = 0;
};

struct Judgement {
  std::optional<Verdict> verdict;  // none with fewer than two seeds, or if the other doubts could change it
  double half_width = NAN;
  std::optional<int64_t> seeds_needed;
};

// equivalent     the interval lies inside the margin
// worse, better  it excludes 0, and the mean lies beyond the margin
// unresolved     anything else
Judgement judge(const PairedDifferences& differences, const VerdictRule& rule);

// Under --seeds auto, verdicts are given at 5, 8, 12, 18, 27, ... seeds. This is the first of those above `seeds`.
int64_t next_look(int64_t seeds);

}  // namespace lvzoo
