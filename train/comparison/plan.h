// Which runs a comparison consists of.
#pragma once

#include <lvzoo/train/config/recipe.h>
#include <lvzoo/train/config/settings.h>
#include <lvzoo/train/results/training.h>

#include <filesystem>

namespace lvzoo {

struct CompareSettings {
  int64_t seeds;
  std::string lr_grid;
};
const OptionTable<CompareSettings>& compare_table();

// One entry at one learning rate.
struct Candidate {
  Recipe recipe;
  std::vector<RunResult> results;  // in the order of their seeds
};

struct PlannedRun {
  Recipe recipe;
  std::filesystem::path folder;
};

struct ComparisonPlan {
  std::filesystem::path folder;
  int64_t seeds = 0;
  std::vector<double> lr_grid;
  Options limits;                               // the epochs and patience of every entry that names none of its own
  int64_t threads = 1;                          // for each run
  std::vector<std::vector<Candidate>> entries;  // by entry, then by learning rate

  const Recipe& any_recipe() const { return entries.front().front().recipe; }
  PlannedRun run(const Candidate& candidate, int64_t seed_index) const;
  std::vector<PlannedRun> runs() const;
};

// `earlier` holds the settings of the comparison that this one continues, and is otherwise empty.
ComparisonPlan plan_comparison(const Registry& registry, const Options& options, const Options& earlier);

}  // namespace lvzoo
