#include <lvzoo/core/error.h>
#include <lvzoo/train/commands/commands.h>
#include <lvzoo/train/fit/continuing.h>
#include <lvzoo/train/fit/feasibility.h>
#include <lvzoo/train/fit/training_run.h>
#include <lvzoo/train/fit/warm_start/initial_run.h>
#include <lvzoo/train/results/serialization.h>
#include <lvzoo/train/store/destination.h>
#include <lvzoo/train/store/tensors.h>

#include <fmt/format.h>

namespace lvzoo {
namespace fs = std::filesystem;

namespace {

Json continue_run(const Registry& registry, const fs::path& run, const Options& given, const Cluster& cluster,
                  Observer& observer) {
  const Stopwatch stopwatch;
  const RunConfig config = read_config(run);
  if (cluster.leads() && !config.was_imported()) repair_finished_run(run, observer);
  Options chosen = config.options.with(given);
  // A run that had no budget in steps is given one in place of its epochs.
  if (given.has("steps") && RunSettings::parse(config.options).training.steps == 0)
    chosen = chosen.with(no_epoch_limits()).with(given);
  Setup wanted = resolve(registry, config.model, config.inference, chosen);
  // A budget that was raised on resuming outranks the entry's own.
  wanted.options = wanted.options.with(completed(chosen, joined({training_options(), scoring_options()})));

  const TrainingSettings before = RunSettings::parse(config.options).training;
  const TrainingSettings now = RunSettings::parse(chosen).training;
  const bool rescored =
      completed(chosen, scoring_options()).values() != completed(config.options, scoring_options()).values();
  const bool extended = rescored || now.epochs != before.epochs || now.steps != before.steps ||
                        now.max_seconds != before.max_seconds || now.patience != before.patience;
  if (cluster.leaders_value(fs::exists(run / kResultFile) ? 1 : 0) > 0) {
    const Json result = read_json(run / kResultFile);
    const bool within_reach = given.values().size() == 1 && given.has("epochs") &&
                              now.epochs <= std::min(before.epochs, result.value("epochs", int64_t{0}));
    if (!extended || within_reach) {
      observer.note(fmt::format("{} is finished; raise --{} to train it further", run.string(),
                                before.steps > 0 ? "steps" : "epochs"));
      return cluster.leads() ? result : Json();
    }
    if (!fs::exists(run / kCheckpointFile)) {
      throw InputError(fmt::format("{0} has no checkpoint to continue from; use train --init {0}", run.string()));
    }
  }

  require_same_code(config.code, run, given, observer);
  require_same_outside_code(config, wanted, run, given, observer);
  const bool knows_words = !has_vocabulary(config.modality) || fs::exists(run / kVocabularyFile);
  const Splits splits =
      knows_words ? load_splits(wanted, read_vocabulary(run, config), observer) : splits_for(wanted, observer);
  if (splits.hash != config.data_hash) {
    throw InputError(fmt::format(
        "{}: the training or validation data has changed since {} began; if it has only moved, give --data and --valid",
        wanted.options.text("data"), run.string()));
  }
  TrainingRun training(registry, wanted, splits, config.command, observer);
  if (cluster.leads() && fs::exists(run / kResultFile)) {
    read_tensors(run / kCheckpointFile);  // a damaged checkpoint must not cost a finished run its result
    fs::remove(run / kResultFile);
  }
  const auto result = training.complete(run, cluster, stopwatch);
  return result ? serialized(*result) : Json();
}

}  // namespace

Json resume(const Registry& registry, const fs::path& run, const Options& given, Observer& observer) {
  const Cluster cluster = Cluster::world();
  if (!fs::is_directory(run)) read_config(run);  // which says what is wrong
  const auto destination = cluster.leads() ? std::make_unique<Destination>(run, Stored::Run) : nullptr;
  cluster.wait_for_all();
  const fs::path folder = work_in_progress(run, Stored::Run);
  require_one_job(cluster, read_config(folder).options.with(given).with({{"out", run.string()}}));
  cluster.choose_gpu();
  if (folder != run) {
    // A new budget or new scores may well be meant for the old run, which finishing the other would remove.
    if (!only(given, joined({training_options(), scoring_options()})).values().empty()) {
      throw InputError(
          fmt::format("{0} holds both a run and its unfinished replacement. Finish the replacement with `lvzoo resume "
                      "{0}` alone, or "
                      "delete {1} to keep the run",
                      run.string(), folder.string()));
    }
    observer.note(fmt::format("continuing the run that --force began, which will replace the one in {}", run.string()));
  }
  Json result = continue_run(registry, folder, given, cluster, observer);
  if (destination) destination->commit();
  return result;
}

}  // namespace lvzoo
