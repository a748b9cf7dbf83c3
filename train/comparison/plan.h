// Which runs a comparison consists of. Planning reads no data.
#pragma once

#include <lvzoo/train/comparison/grid.h>
#include <lvzoo/train/loop/cluster.h>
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
  Grid grid;
  std::string audit_along;
  int64_t jobs = 0;  // 0 for as many as the cores allow

  // Throws an InputError on a bad value.
  static CompareSettings parse(const Options& options);
};
std::vector<Option> compare_options();

// One row of the table, at one learning rate.
struct Candidate {
  Recipe recipe;
  std::vector<RunResult> results;    // of its finished runs, in the order of their seeds
  int64_t seeds = 0;                 // that it is to have
  bool closed_form = false;          // and so with no use for a learning rate
  bool named_by_rate = false;        // in its runs' folders
  Varied varied;                     // those options of the grid that apply to it
  Options given;                     // the command's options, with its cell of the grid
  std::string scored_data;           // the same for rows whose scores compare
  std::vector<std::string> audited;  // under --audit-along: the labels of the rows in its records' `along`

  std::string label() const;
  std::string folder_name() const;
  // Whether a flag such as --reference means this row: by its entry, its name or its label.
  bool answers_to(const std::string& text) const;
};

// The candidates for one row.
using Entry = std::vector<Candidate>;

struct PlannedRun {
  Recipe recipe;
  std::filesystem::path folder;
  std::string label;
};

struct ComparisonPlan {
  CompareSettings settings;
  std::filesystem::path folder;
  Options limits;       // the epochs and patience of every entry that names none of its own
  Options effort;       // other defaults that would differ among the entries
  int64_t threads = 1;  // for each run
  std::vector<Entry> entries;
  std::vector<std::string> notes;  // on what was asked for and is left out

  PlannedRun run(const Candidate& candidate, int64_t seed_index) const;
  // Each once, and the first seeds first, so that an unfinished comparison has something to say of every row.
  std::vector<PlannedRun> runs() const;
};

// What --lr-grid varies. Comparisons from the first release varied --lr alone, for every entry, and continue so.
enum class GridScope { RatesInUse, ModelRateOnly };

// Throws an InputError on any bad option. `earlier` holds the settings of the comparison that this one continues, and
// is otherwise empty.
ComparisonPlan plan_comparison(const Registry& registry, const Options& options, const Options& earlier,
                               GridScope scope, const Cluster& cluster = {});

}  // namespace lvzoo
