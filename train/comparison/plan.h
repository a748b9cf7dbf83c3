// Which runs a comparison consists of. Planning reads no data.
#pragma once

#include <lvzoo/train/comparison/grid.h>
#include <lvzoo/train/fit/mpi/cluster.h>
#include <lvzoo/train/results/comparison.h>
#include <lvzoo/train/run/splits/splits.h>

#include <filesystem>

namespace lvzoo {

struct CompareSettings {
  std::optional<int64_t> seeds;  // none for --seeds auto
  int64_t max_seeds = 0;
  std::optional<double> margin;  // in nats; none for the default
  std::string reference;         // empty for whichever entry ranks first
  std::vector<double> lr_grid;
  bool grid_varies_lr_alone = false;  // and does so for every entry
  bool searches_rates = false;
  int64_t folds = 0;                // 0 for none
  bool reference_is_fixed = false;  // whether it was named before any run had a score
  Grid grid;
  std::string audit_along;
  int64_t jobs = 0;  // 0 for as many as the cores allow

  // Throws an InputError on a bad value.
  static CompareSettings parse(const Options& options);
};
std::vector<Option> compare_options();

// One row of the table, at one learning rate and on one fold.
struct Candidate {
  Setup setup;
  std::vector<RunResult> results;  // of its finished runs, in the order of their seeds
  int64_t seeds = 0;               // that it is to have
  RateChoice rate_choice = RateChoice::Fixed;
  std::optional<RateSearch> search;
  std::vector<Rates> rates_of_other_folds;  // once they are pooled
  int64_t real_columns = 0;                 // of its data
  bool named_by_rate = false;               // in its runs' folders
  Varied varied;                            // those options of the grid that apply to it
  Options given;                            // the command's options, with its cell of the grid
  std::string scored_data;                  // the same for rows whose scores compare
  std::vector<std::string> audited;         // under --audit-along: the labels of the rows in its records' `along`

  // The same for all the folds of a row.
  std::string label() const;
  // With its fold.
  std::string full_label() const;
  Varied varied_but_for_fold() const;
  bool chooses(const std::string& option) const {
    return given.has(option) || entry_options(setup.inference).has(option);
  }
  bool awaits_rates() const { return rate_choice == RateChoice::Search && !search; }
  // As they are in use; none for a closed-form strategy.
  std::optional<Rates> rates() const;
  std::string folder_name() const;
  // Whether a flag such as --reference means this row: by its entry, its name or its label.
  bool answers_to(const std::string& text) const;
};

// The candidates for one row.
using Entry = std::vector<Candidate>;

struct PlannedRun {
  Setup setup;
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

// Throws an InputError on any bad option. `earlier` holds the settings of the comparison that this one continues, and
// is otherwise empty.
ComparisonPlan plan_comparison(const Registry& registry, const Options& options, const Options& earlier,
                               const Cluster& cluster = {});

}  // namespace lvzoo
