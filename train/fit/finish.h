// From a run's best weights to its scores, its report and its result.
#pragma once

#include <lvzoo/core/stopwatch.h>
#include <lvzoo/train/run/splits.h>
#include <lvzoo/train/store/folder.h>

namespace lvzoo {

// `run` holds the best weights. Writes result.json last, and returns it.
RunResult finish_run(const Run& run, const Splits& splits, const RunConfig& config, const Progress& progress,
                     const std::string& stopped, const std::filesystem::path& folder, const Stopwatch& stopwatch,
                     Observer& observer);

}  // namespace lvzoo
