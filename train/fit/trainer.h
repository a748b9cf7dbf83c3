// The one training loop. It knows no model and no strategy by name.
#pragma once

#include <lvzoo/train/fit/audited_strategies.h>
#include <lvzoo/train/fit/stepper.h>
#include <lvzoo/train/results/training.h>
#include <lvzoo/train/run/splits/splits.h>
#include <lvzoo/train/store/tensors.h>

#include <chrono>

namespace lvzoo {

class Trainer {
 public:
  // `run` holds the initial weights. `warm_start`, if any, trains in place of its strategy for --init-epochs.
  Trainer(Run& run, const Splits& splits, std::shared_ptr<Strategy> warm_start, Observer& observer,
          const Cluster& cluster, std::vector<Setup> audited_setups = {});

  // What a search tried before this trainer began, and the seconds that count against its budget.
  void follow(const SearchRecord& search, double seconds);

  // Trains until there is a reason to stop, and returns it. `save` is called whenever a checkpoint is due. A loss
  // that is not finite ends training with Progress::failure set; a pause throws Paused.
  std::string fit(const std::function<void()>& save);

  // Trains up to the next row of the curve. Returns whether training can go on from there. It makes no restarts.
  bool train_to_next_row();
  // The share of its budget that the run has used.
  double budget_used() const;

  // Validates the steps since the last row of the curve, if there are any. No checkpoint may follow: a run whose budget
  // is raised must go on as if it had never stopped.
  void record_last_steps();

  const Progress& progress() const { return progress_; }
  const NamedTensors& best_weights() const { return best_weights_; }
  TensorFile checkpoint(double total_seconds) const;
  void restore(const TensorFile& checkpoint, const std::string& source);

 private:
  using Clock = std::chrono::steady_clock;

  std::string reason_to_stop() const;
  void restart();
  void plan_epoch();
  void advance(const std::function<void()>& save);
  void take_steps(const std::function<void()>& save);
  Tensor take_step();
  void finish_epoch();
  void add_record();
  EpochRecord new_record() const;
  void unless_diverged(const std::function<void()>& work);
  void fit_scoring_guide();
  double validate(EpochRecord& record);
  void anneal_best_score();
  double epochs_done() const;
  bool expects_to_use_budget() const;
  double warm_up_progress() const;
  // A start that won a race is the only one, and is fitted to the training data alone.
  bool has_raced() const { return progress_.search.starts > 0; }
  int64_t restarts() const { return has_raced() ? 1 : settings_.restarts.value_or(1); }
  bool out_of_time() const;
  bool out_of_steps() const { return settings_.steps > 0 && progress_.step >= settings_.steps; }
  bool at_logged_step() const { return settings_.log_every > 0 && progress_.step % settings_.log_every == 0; }
  // A checkpoint may be of the very step after which a row was to be made.
  bool row_is_due() const { return progress_.examples_since_record > 0 && at_logged_step(); }
  bool warms_up_in(int64_t epoch) const;
  bool warming_up() const { return warms_up_in(progress_.epoch + 1); }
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
  std::vector<Setup> audited_setups_;
  std::unique_ptr<AuditedStrategies> audited_;
  Clock::duration audit_time_{};  // since the clock was last read; it is no part of training
  std::vector<Rows> plan_;        // the batches of planned_epoch_
  std::optional<int64_t> planned_epoch_;
  std::optional<Batch> only_batch_;
  Progress progress_;
  NamedTensors best_weights_;
  Clock::time_point saved_ = Clock::now();
};

}  // namespace lvzoo
