// From a run's best weights to its scores, its report and its result.
#pragma once

#include <lvzoo/core/stopwatch.h>
#include <lvzoo/train/run/splits/splits.h>
#include <lvzoo/train/run/trained_run.h>
#include <lvzoo/train/store/folder.h>

namespace lvzoo {

// `run` holds the best weights, its config and its curve, and gets the rest.
void finish_run(TrainedRun& run, const Splits& splits, const Progress& progress, const std::string& stopped,
                const Stopwatch& stopwatch, Observer& observer, WriteUp when);

// Whether the run is of a table that is small enough to keep, and none of its warnings depends on the write-up.
bool write_up_can_wait(const Run& run, const Splits& splits);
// What finish_run left out.
void write_up(TrainedRun& run, const Splits& splits, Observer& observer);

}  // namespace lvzoo
