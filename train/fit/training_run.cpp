#include <lvzoo/inference/strategies.h>
#include <lvzoo/models/trivial_model.h>
#include <lvzoo/train/fit/feasibility.h>
#include <lvzoo/train/fit/finish.h>
#include <lvzoo/train/fit/search/search.h>
#include <lvzoo/train/fit/training_run.h>
#include <lvzoo/train/fit/warm_start/initial_run.h>
#include <lvzoo/train/fit/warm_start/seed_from_labels.h>
#include <lvzoo/train/run/stored_run.h>
#include <lvzoo/train/store/code_identity.h>

#include <fmt/format.h>

namespace lvzoo {
namespace fs = std::filesystem;
namespace {

// As in "gumbel: lr 0.001, batches of 64, at most 10000 epochs, stopping after 20 epochs with no gain".
std::string plan_text(const Run& run) {
  const TrainingSettings& training = run.settings->training;
  std::string text = run.setup.inference + ": ";
  if (!run.strategy->is_closed_form()) {
    text += fmt::format("lr {}, ", training.lr);
    if (run.setup.uses_guide() && training.guide_lr > 0) text += fmt::format("guide-lr {}, ", training.guide_lr);
    text += fmt::format("batches of {}, ", training.batch_size);
  }
  if (training.restarts > 1) text += fmt::format("{} starts, ", *training.restarts);
  if (training.max_seconds > 0) text += fmt::format("at most {} seconds, ", training.max_seconds);
  if (training.steps > 0) text += fmt::format("at most {} steps, ", training.steps);
  if (std::to_string(training.epochs) != no_epoch_limits().text("epochs"))
    text += fmt::format("at most {} epoch{}, ", training.epochs, training.epochs == 1 ? "" : "s");
  if (training.patience == 0) return text + "no early stopping";
  return text + fmt::format("stopping after {}{} epochs with no gain", training.patience,
                            training.patience_share > 0 ? " or more" : "");
}

}  // namespace

TrainingRun::TrainingRun(const Registry& registry, const Setup& setup, const Splits& splits, std::string command,
                         Observer& observer)
    : registry_(registry),
      splits_(splits),
      observer_(observer),
      run_(Run::build(setup, splits.vocabulary, splits.shape)),
      audited_setups_(audited_setups(registry, run_)) {
  run_.image_width = splits.train.data().image_width;
  run_.baseline = trivial_parameters(splits.shape);
  config_ = config_of(run_, splits.hash, std::move(command));
  require_feasible(run_, splits, observer);
  const std::string& teacher = run_.settings->training.init_assignments;
  if (!teacher.empty() && teacher != "none") teacher_.emplace(registry, run_, splits, observer);
}

void TrainingRun::initialize() {
  if (std::exchange(initialized_, true)) return;
  if (teacher_) teacher_->check();
  if (run_.settings->training.init.empty()) {
    require_some_order(*run_.model, splits_.train.data());
    seed_from_labels(run_, splits_);
  }
  load_initial_weights(registry_, run_, splits_.shape, observer_);
}

void TrainingRun::decide(const Options& decided) {
  if (decided.values().empty()) return;
  Setup setup = run_.setup;
  setup.set(decided);
  Run built = Run::build(setup, splits_.vocabulary, splits_.shape);
  built.image_width = run_.image_width;
  built.baseline = run_.baseline;
  run_ = std::move(built);
  config_.options = config_.options.with(decided);
  audited_setups_ = audited_setups(registry_, run_);
  initialized_ = false;
}

// Every rank searches, but rounding may set them apart, so the leader's choice counts.
SearchRecord TrainingRun::choose_start(const Cluster& cluster) {
  const Search found = search(registry_, run_, splits_, observer_);
  decide(options_from_json(Json::parse(cluster.leaders_text(options_json(found.decided).dump()))));
  initialize();
  if (found.weights.empty()) return found.record;
  if (cluster.leads()) copy_tensors(found.weights, run_.weights(), "the best start");
  for (const auto& [name, tensor] : run_.weights()) cluster.copy_leaders(tensor);
  run_.reset_strategy(splits_.shape);
  return found.record;
}

Trainer TrainingRun::make_trainer(const Cluster& cluster) {
  const auto warm_start =
      teacher_ ? strategies::imitation([this](const Batch& batch) { return teacher_->assignments(batch); }) : nullptr;
  return {run_, splits_, warm_start, observer_, cluster, audited_setups_};
}

Trainer TrainingRun::begin_in_memory() {
  use_threads(run_.settings->machine.threads);
  choose_start(Cluster());
  if (teacher_) teacher_->open();
  return make_trainer(Cluster());
}

void TrainingRun::continue_from(const RunConfig& earlier, TensorFile checkpoint, std::string source) {
  config_.code = with_this_code(earlier.code);
  decide(decided_in(earlier.options, run_.setup));
  checkpoint_ = std::move(checkpoint);
  source_of_checkpoint_ = std::move(source);
}

TrainedRun TrainingRun::complete(const fs::path& folder, const Cluster& cluster, Stopwatch stopwatch, WriteUp when) {
  use_threads(run_.settings->machine.threads);
  const bool stores = !folder.empty() && cluster.leads();
  if (cluster.leaders_value(stores && fs::exists(folder / kCheckpointFile) ? 1 : 0) > 0) {
    continue_from(fs::exists(folder / kConfigFile) ? read_config(folder) : config_, read_checkpoint(folder),
                  (folder / kCheckpointFile).string());
  }
  const bool continues = !source_of_checkpoint_.empty();
  observer_.note(plan_text(run_));
  const Stopwatch searching;
  const SearchRecord searched = continues ? SearchRecord() : choose_start(cluster);
  if (teacher_ && !continues) teacher_->open();  // fitting one is no part of the training time
  Trainer trainer = make_trainer(cluster);
  trainer.follow(searched, cluster.leaders_value(searching.seconds()));
  if (continues) trainer.restore(std::exchange(checkpoint_, {}), source_of_checkpoint_);
  stopwatch.earlier_seconds = trainer.progress().total_seconds;
  if (stores) write_first_files(folder, run_, config_);

  const auto write_best_and_curve = [&] {
    write_tensors(folder / kWeightsFile, {trainer.best_weights()});
    write_metrics(folder, trainer.progress().curve);
  };
  observer_.stage("training");
  const std::string stopped = trainer.fit([&] {
    if (!stores) return;
    // The checkpoint holds all that the other two files do, so a crash between these writes loses nothing.
    write_tensors(folder / kCheckpointFile, trainer.checkpoint(stopwatch.seconds()));
    write_best_and_curve();
  });
  TensorFile checkpoint = folder.empty() ? trainer.checkpoint(stopwatch.seconds()) : TensorFile();
  checkpoint.tensors = cloned(checkpoint.tensors);
  const size_t saved_rows = trainer.progress().curve.size();
  trainer.record_last_steps();
  if (stores && trainer.progress().curve.size() > saved_rows) write_best_and_curve();

  copy_tensors(trainer.best_weights(), run_.weights(), "best weights");
  TrainedRun trained{run_, config_, {}, trainer.progress().curve, folder, {}, {}, std::move(checkpoint)};
  if (cluster.leads()) finish_run(trained, splits_, trainer.progress(), stopped, stopwatch, observer_, when);
  if (stores) write_last_files(folder, trained);
  return trained;
}

}  // namespace lvzoo
