// Which runs a comparison consists of.
#pragma once

#include <lvzoo/train/results/training.h>
#include <lvzoo/train/run/splits.h>

#include <filesystem>

namespace lvzoo {

struct CompareSettings {
  std::optional<int64_t> seeds;  // none for --seeds auto
  int64_t max_seeds = 0;
  std::optional<double> margin;  // in nats; none for the default
  std::string reference;         // empty for whichever entry ranks first
  std::vector<double> lr_grid;

  // Throws an InputError on a bad value.
  static CompareSettings parse(const Options& options);
};
std::vector<Option> compare_options();

// One entry at one learning rate.
struct Candidate {
  Recipe recipe;
  std::vector<RunResult> results;  // in the order of their seeds
  int64_t seeds = 0;               // that it is to have
  bool closed_form = false;        // and so with no use for a learning rate
  bool named_by_rate = false;      // in its runs' folders
};

using Entry = std::vector<Candidate>;

struct PlannedRun {
  Recipe recipe;
  std::filesystem::path folder;
};

struct ComparisonPlan {
  CompareSettings settings;
  std::filesystem::path folder;
  Options limits;       // the epochs and patience of every entry that names none of its own
  int64_t threads = 1;  // for each run
  std::vector<Entry> entries;

  const Recipe& any_recipe() const { return entries.front().front().recipe; }
  PlannedRun run(const Candidate& candidate, int64_t seed_index) const;
  std::vector<PlannedRun> runs() const;
};

// One candidate for each entry, checked without reading any data. `earlier` holds the settings of the comparison that
// this one continues, and is otherwise empty.
ComparisonPlan plan_entries(const Registry& registry, const Options& options, const Options& earlier);

// What --lr-grid varies. Comparisons from the first release varied --lr alone, for every entry, and continue so.
enum class GridScope { RatesInUse, ModelRateOnly };

// Gives each entry a candidate for each rate of the grid, and shares out the cores.
void plan_rates(const Registry& registry, const Options& options, const Splits& splits, GridScope scope,
                ComparisonPlan& plan);

}  // namespace lvzoo
