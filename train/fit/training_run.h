// A run from its first weights to its finished folder.
#pragma once

#include <lvzoo/core/stopwatch.h>
#include <lvzoo/train/fit/trainer.h>
#include <lvzoo/train/fit/warm_start/teacher.h>
#include <lvzoo/train/run/trained_run.h>
#include <lvzoo/train/store/folder.h>

namespace lvzoo {

class TrainingRun {
 public:
  // Builds the run and checks all that can be checked, without writing anything.
  TrainingRun(const Registry& registry, const Setup& setup, const Splits& splits, std::string command,
              Observer& observer);
  TrainingRun(const TrainingRun&) = delete;
  TrainingRun& operator=(const TrainingRun&) = delete;

  // Applies --init and checks --init-assignments, unless that is done. Calling it early finds a mismatch before
  // anything is written.
  void initialize();

  // Goes on from where `earlier` stopped, and not from the start.
  void continue_from(const RunConfig& earlier, TensorFile checkpoint, std::string source);
  // Trains, scores the run and makes its report. With a `folder`, it goes on from any checkpoint there, and keeps its
  // files up to date. The first rank must hold the folder's lock, and it alone scores the run.
  TrainedRun complete(const std::filesystem::path& folder, const Cluster& cluster, Stopwatch stopwatch = {},
                      WriteUp when = WriteUp::Now);

  // For a run that leaves no files: a trainer at its first weights, which must not outlive this.
  Trainer begin_in_memory();
  Run& run() { return run_; }

 private:
  // Makes the run anew with these values of what was `auto`.
  void decide(const Options& decided);
  SearchRecord choose_start(const Cluster& cluster);
  Trainer make_trainer(const Cluster& cluster);

  const Registry& registry_;
  const Splits& splits_;
  Observer& observer_;
  Run run_;
  RunConfig config_;
  std::optional<Teacher> teacher_;
  std::vector<Setup> audited_setups_;
  bool initialized_ = false;
  TensorFile checkpoint_;
  std::string source_of_checkpoint_;  // empty unless it continues from one
};

}  // namespace lvzoo
