// What must hold before a stored run or comparison is continued.
#pragma once

#include <lvzoo/train/config/setup.h>
#include <lvzoo/train/run/observer.h>
#include <lvzoo/train/store/folder.h>

namespace lvzoo {

// --allow-code-change.
Option code_change_option();

// Throws an InputError if `folder` was made by another build of the program, unless `given` allows that. A folder
// that does not say which build made it gets a note.
void require_same_code(const std::string& stored, const std::filesystem::path& folder, const Options& given,
                       Observer& observer);

// The same for a model or a strategy from outside the program, which `setup` has and which made the run in `folder`.
void require_same_outside_code(const RunConfig& stored, const Setup& setup, const std::filesystem::path& folder,
                               const Options& given, Observer& observer);

// If a finished run's metrics.jsonl is damaged, writes it again from the checkpoint. If its result.json is, removes
// that, so that the run is scored again. Throws an InputError that says what to do if the result cannot be rebuilt.
void repair_finished_run(const std::filesystem::path& folder, Observer& observer);

}  // namespace lvzoo
