#pragma once

#include <lvzoo/train/results/training.h>
#include <lvzoo/train/run/observer.h>
#include <lvzoo/train/run/run.h>
#include <lvzoo/train/store/folder.h>
#include <lvzoo/train/store/run_config.h>
#include <lvzoo/train/store/tensors.h>

#include <variant>

namespace lvzoo {

// A run at its best weights, with the record of its training: all that a run's folder holds.
struct TrainedRun : Run {
  RunConfig config;
  RunResult result;
  Curve curve;
  std::filesystem::path folder;  // where it is stored; empty if it is only in memory
  // A stored run keeps these in its folder.
  std::string report;
  std::array<std::string, kProfileFiles.size()> profiles;
  TensorFile checkpoint;
  // Empty unless the standard errors and the report were left until someone asks for them.
  std::function<void(TrainedRun&, Observer&)> write_up;

  TrainedRun written_up(Observer& observer) const;
  // A key of the result, as `lvzoo train --json` prints it.
  Json operator[](const std::string& key) const;
  // Throws an InputError if `to` holds anything, unless it is a run and `force` is set.
  void save(const std::filesystem::path& to, bool force = false) const;
};

// When a run gets its standard errors and its report. They cost several times what a fit of a small table does.
enum class WriteUp { Now, OnDemand };

// The folder of a stored run, or a run in memory.
using RunSource = std::variant<std::filesystem::path, TrainedRun>;

}  // namespace lvzoo
