#pragma once

#include <lvzoo/train/run/observer.h>
#include <lvzoo/train/run/run.h>

namespace lvzoo {

// A stored run as `eval`, `infer` and `sample` take it: with the reading, scoring and machine options of `given`.
Run open_with_options(const Registry& registry, const std::filesystem::path& folder, const Options& given,
                      bool needs_labels, Observer& observer);

// Says so if the run failed, never finished, or lost to the trivial model.
void warn_of_bad_fit(const std::filesystem::path& folder, Observer& observer);

}  // namespace lvzoo
