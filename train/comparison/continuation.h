// comparison.json, which keeps a continued comparison from mixing runs that do not compare.
#pragma once

#include <lvzoo/train/comparison/plan.h>

namespace lvzoo {

struct StoredComparison {
  Options settings;  // what every run in the folder has in common, whichever strategies a later command names
  std::string code;  // the build that last added runs; empty if that is not recorded
  GridScope grid = GridScope::RatesInUse;
};

Options shared_settings(const ComparisonPlan& plan, const Splits& splits);

void write_comparison(const std::filesystem::path& folder, const StoredComparison& comparison);
// Nothing if the folder holds no comparison. If the file is damaged, what it held is taken from the runs.
std::optional<StoredComparison> read_comparison(const std::filesystem::path& folder, Observer& observer);

// Throws an InputError, which names `folder`, if `wanted` differs from `earlier` in anything that affects a result.
// An option of `recipe` that is newer than the earlier ones had its default there.
void require_same(const Options& earlier, const Options& wanted, const Recipe& recipe,
                  const std::filesystem::path& folder);

}  // namespace lvzoo
