// The one training loop. It knows no model and no strategy by name.
#pragma once

#include <lvzoo/train/loop/stepper.h>
#include <lvzoo/train/results/training.h>
#include <lvzoo/train/run/splits.h>
#include <lvzoo/train/store/tensors.h>

#include <chrono>

namespace lvzoo {

class Trainer {
 public:
  // `run` holds the initial weights. `warm_start`, if any, trains in place of its strategy for --init-epochs.
  Trainer(Run& run, const Splits& splits, std::shared_ptr<Strategy> warm_start, Observer& observer,
          const Cluster& cluster);

  // Trains until there is a reason to stop, and returns it. `save` is called whenever a checkpoint is due. A loss
  // that is not finite ends training with Progress::failure set; a pause throws Paused.
  std::string fit(const std::function<void()>& save);

  const Progress& progress() const { return progress_; }
  const NamedTensors& best_weights() const { return best_weights_; }
  TensorFile checkpoint() const;
  void restore(const TensorFile& checkpoint, const std::string& source);

 private:
  using Clock = std::chrono::steady_clock;

  std::string reason_to_stop() const;
  void restart();
  void plan_epoch();
  void run_epoch(const std::function<void()>& save);
  Tensor take_step();
  void finish_epoch();
  double validate(EpochRecord& record);
  void anneal_best_score();
  double budget_used(double epochs) const;
  bool out_of_time() const;
  bool warming_up() const { return warm_start_ && progress_.epoch < settings_.init_epochs; }
  double seconds_since_saved() const { return std::chrono::duration<double>(Clock::now() - saved_).count(); }
  NamedTensors state() const;

  Run& run_;
  const TrainingSettings& settings_;
  const bool uses_guide_;
  const Random streams_;  // every stream of training is forked from this one
  const Splits& splits_;
  std::shared_ptr<Strategy> warm_start_;
  Observer& observer_;
  Cluster cluster_;
  torch::TensorOptions tensor_options_;
  std::unique_ptr<Stepper> stepper_;
  std::vector<Rows> plan_;  // this epoch's batches
  std::optional<Batch> only_batch_;
  Progress progress_;
  NamedTensors best_weights_;
  Clock::time_point saved_ = Clock::now();
};

// Throws an InputError that names `source` if the checkpoint holds none.
Progress progress_in(const TensorFile& checkpoint, const std::string& source);

}  // namespace lvzoo
