#pragma once

#include <lvzoo/train/run/observer.h>
#include <lvzoo/train/run/trained_run.h>

namespace lvzoo {

// A run as `eval`, `infer` and `sample` take it: with the reading, scoring and machine options of `given`.
Run open_with_options(const Registry& registry, const RunSource& source, const Options& given, bool needs_labels,
                      Observer& observer);

// Says so if the run failed, never finished, or lost to the trivial model.
void warn_of_bad_fit(const RunSource& source, Observer& observer);

}  // namespace lvzoo
