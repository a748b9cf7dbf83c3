// Between a Run and the files of its folder.
#pragma once

#include <lvzoo/train/results/score.h>
#include <lvzoo/train/run/splits/encoded_dataset.h>
#include <lvzoo/train/run/trained_run.h>
#include <lvzoo/train/store/folder.h>

namespace lvzoo {

RunConfig config_of(const Run& run, std::string data_hash, std::string command);
// The run for use, with modules of its own. `overrides` replace its options, as --device does.
Run open_run(const Registry& registry, const RunSource& source, const Options& overrides = {});
RunConfig config_of(const RunSource& source);
// For messages.
std::string name_of(const RunSource& source);
TrainedRun read_finished_run(const Registry& registry, const std::filesystem::path& folder);

// The files that training starts with, and those that it ends with, of which the result is the last.
void write_first_files(const std::filesystem::path& folder, const Run& run, const RunConfig& config);
void write_last_files(const std::filesystem::path& folder, const TrainedRun& run);
// All of them, into a folder that is ready for them.
void write_run(const std::filesystem::path& folder, const TrainedRun& run);

// Empty if the run has no such file, or a damaged one.
ScoreParts read_score_parts(const std::filesystem::path& run);

}  // namespace lvzoo
