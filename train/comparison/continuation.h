// comparison.json, which keeps a continued comparison from mixing runs that do not compare.
#pragma once

#include <lvzoo/train/comparison/data.h>

namespace lvzoo {

struct StoredComparison {
  Options settings;  // what every run in the folder has in common, whichever strategies a later command names
  std::string code;  // the build that last added runs; empty if that is not recorded
  // For `report`: the options of the last command, and Candidate::scored_data by folder name. Either may be empty.
  Options options;
  std::map<std::string, std::string> scored_data;
  bool rebuilt = false;         // from one run, so that its settings hold more than all the runs share
  Options kept;                 // the defaults of another build that it began under
  std::string first_reference;  // the --reference that was named before any run had a score
  std::string processor;        // the kind that its runs were timed on; empty if no budget is in seconds
};

// What `row` must have in common with every run in the folder that does not vary it.
Options shared_settings(const ComparisonPlan& plan, const Candidate& row, const Splits& splits);

// Gives each row that has begun the defaults of its first run, apart from the options that were `asked` for.
void keep_first_defaults(ComparisonPlan& plan, const Options& asked);

// The options of a `compare` that would plan the runs in a folder that does not record its own.
Options options_from_runs(const std::filesystem::path& folder, const Options& settings);

void write_comparison(const std::filesystem::path& folder, const StoredComparison& comparison);
// Nothing if the folder holds no comparison. If the file is damaged, what it held is taken from the runs.
std::optional<StoredComparison> read_comparison(const std::filesystem::path& folder, Observer& observer);

// Throws an InputError, which names `folder`, if `wanted` differs from `earlier` in anything that affects a result.
// An option of `setup` that is newer than the earlier ones had its default there.
void require_same(const Options& earlier, const Options& wanted, const Setup& setup,
                  const std::filesystem::path& folder);

}  // namespace lvzoo
