// A run from its first weights to its finished folder.
#pragma once

#include <lvzoo/train/loop/cluster.h>
#include <lvzoo/train/run/run.h>
#include <lvzoo/train/run/splits.h>
#include <lvzoo/train/store/folder.h>

namespace lvzoo {

// `given`, on top of what it inherits from the run that --init names: the model, its sizes and how data is read.
Options with_inherited(const Registry& registry, const Options& given);

// The data of a new run, in the vocabulary of --init if there is one.
Splits splits_for(const Recipe& recipe, Observer& observer);

class TrainingRun {
 public:
  // Builds the run and checks all that can be checked, without writing anything.
  TrainingRun(const Registry& registry, const Recipe& recipe, const Splits& splits, std::string command,
              Observer& observer);

  const RunConfig& config() const { return config_; }

  // Trains from the folder's checkpoint, or from the start if it has none, then scores the run and writes its report.
  // The leader holds the folder's lock; it returns result.json, and other ranks return null.
  Json complete(const std::filesystem::path& folder, const Cluster& cluster);

  // Applies --init and checks --init-assignments, unless that is done. Calling it early finds a mismatch before
  // anything is written.
  void initialize();

 private:
  // The latents that the run of --init-assignments infers for a batch. That run is opened on first use.
  Latents assignments(const Batch& batch);
  void check_assignments();
  // The run as it is scored, with a guide fitted to the training data if the evaluator needs one and it has none.
  Run scored() const;
  Json finish(const std::filesystem::path& folder, Json result, const std::vector<Json>& curve);

  const Registry& registry_;
  const Splits& splits_;
  Observer& observer_;
  Run run_;
  RunConfig config_;
  std::optional<Run> teacher_;
  std::optional<EncodedDataset> teacher_examples_;
  bool initialized_ = false;
};

}  // namespace lvzoo
