#include <lvzoo/inference/strategies.h>
#include <lvzoo/train/loop/trainer.h>
#include <lvzoo/train/optimization/seed_from_labels.h>
#include <lvzoo/train/pipeline/feasibility.h>
#include <lvzoo/train/pipeline/finish.h>
#include <lvzoo/train/pipeline/initial_run.h>
#include <lvzoo/train/pipeline/training_run.h>
#include <lvzoo/train/run/stored_run.h>
#include <lvzoo/train/store/code_identity.h>

namespace lvzoo {
namespace fs = std::filesystem;

TrainingRun::TrainingRun(const Registry& registry, const Recipe& recipe, const Splits& splits, std::string command,
                         Observer& observer)
    : registry_(registry),
      splits_(splits),
      observer_(observer),
      run_(Run::build(recipe, splits.vocabulary, splits.shape)),
      shadow_recipes_(shadow_recipes(registry, run_)) {
  run_.image_width = splits.train.data().image_width;
  run_.baseline = splits.shape.trivial_model();
  config_ = config_of(run_, splits.hash, std::move(command));
  require_feasible(run_, splits, observer);
  if (!run_.settings->training.init_assignments.empty()) teacher_.emplace(registry, run_, splits);
}

void TrainingRun::initialize() {
  if (std::exchange(initialized_, true)) return;
  if (teacher_) teacher_->check();
  if (run_.settings->training.init.empty()) seed_from_labels(run_, splits_);
  load_initial_weights(registry_, run_, splits_.shape, observer_);
}

std::optional<RunResult> TrainingRun::complete(const fs::path& folder, const Cluster& cluster, Stopwatch stopwatch) {
  use_threads(run_.settings->machine.threads);
  const fs::path checkpoint = folder / kCheckpointFile;
  const bool continues = cluster.leaders_value(fs::exists(checkpoint) ? 1 : 0) > 0;
  if (!continues) initialize();
  if (continues && fs::exists(folder / kConfigFile)) config_.code = with_this_code(read_config(folder).code);
  const auto warm_start =
      teacher_ ? strategies::imitation([this](const Batch& batch) { return teacher_->assignments(batch); }) : nullptr;
  Trainer trainer(run_, splits_, warm_start, observer_, cluster, shadow_recipes_);
  if (continues) trainer.restore(read_tensors(checkpoint), checkpoint.string());
  stopwatch.earlier_seconds = trainer.progress().total_seconds;
  if (cluster.leads()) {
    write_config(folder, config_);
    write_vocabulary(folder, run_.vocabulary);
    write_baseline(folder, run_);
  }

  const auto write_best_and_curve = [&] {
    write_tensors(folder / kWeightsFile, {trainer.best_weights()});
    write_metrics(folder, trainer.progress().curve);
  };
  observer_.stage("training");
  const std::string stopped = trainer.fit([&] {
    // The checkpoint holds all that the other two files do, so a crash between these writes loses nothing.
    write_tensors(checkpoint, trainer.checkpoint(stopwatch.seconds()));
    write_best_and_curve();
  });
  const size_t saved_rows = trainer.progress().curve.size();
  trainer.record_last_steps();
  if (!cluster.leads()) return std::nullopt;
  if (trainer.progress().curve.size() > saved_rows) write_best_and_curve();
  copy_tensors(trainer.best_weights(), run_.weights(), "best weights");
  return finish_run(run_, splits_, config_, trainer.progress(), stopped, folder, stopwatch, observer_);
}

}  // namespace lvzoo
