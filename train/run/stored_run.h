// Between a Run and the files of its folder. Run::open is the other direction.
#pragma once

#include <lvzoo/train/results/score.h>
#include <lvzoo/train/run/encoded_dataset.h>
#include <lvzoo/train/run/run.h>
#include <lvzoo/train/store/folder.h>

namespace lvzoo {

RunConfig config_of(const Run& run, std::string data_hash, std::string command);
void write_baseline(const std::filesystem::path& folder, const Run& run);

void write_score_parts(const std::filesystem::path& run, const ScoreParts& parts);
// Empty if the run has no such file, or a damaged one.
ScoreParts read_score_parts(const std::filesystem::path& run);

}  // namespace lvzoo
