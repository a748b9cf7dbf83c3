// comparison.json, which keeps a continued comparison from mixing runs that do not compare.
#pragma once

#include <lvzoo/train/comparison/plan.h>
#include <lvzoo/train/run/splits.h>

namespace lvzoo {

// What every run in the folder has in common, whichever strategies a later command names.
Options shared_settings(const ComparisonPlan& plan, const Splits& splits);

void write_shared_settings(const std::filesystem::path& folder, const Options& settings);
// Nothing if the folder holds no comparison.
std::optional<Options> read_shared_settings(const std::filesystem::path& folder);

// Throws an InputError, which names `folder`, if the two differ in anything that affects a result.
void require_same(const Options& stored, const Options& wanted, const std::filesystem::path& folder);

}  // namespace lvzoo
