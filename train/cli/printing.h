// The commands' results as text for people.
#pragma once

#include <lvzoo/models/model.h>
#include <lvzoo/train/results/listing.h>
#include <lvzoo/train/results/training.h>

namespace lvzoo {

std::string place_text(const EpochRecord& record, bool with_objective);
std::string score_text(const Json& score);
std::string result_text(const RunResult& run);
// Typed columns come as CSV.
std::string samples_text(const Json& result);
// The matrix of `list`, which reads both as text and as Markdown.
std::string matrix_text(const Listing& listing);

}  // namespace lvzoo
