#include <lvzoo/core/error.h>
#include <lvzoo/train/commands/commands.h>
#include <lvzoo/train/fit/continuing.h>
#include <lvzoo/train/fit/feasibility.h>
#include <lvzoo/train/fit/training_run.h>
#include <lvzoo/train/fit/warm_start/initial_run.h>
#include <lvzoo/train/results/serialization.h>
#include <lvzoo/train/run/stored_run.h>
#include <lvzoo/train/store/destination.h>
#include <lvzoo/train/store/tensors.h>

#include <fmt/format.h>

namespace lvzoo {
namespace fs = std::filesystem;

namespace {

Setup setup_for(const Registry& registry, const RunConfig& config, const Options& given) {
  Options chosen = config.options.with(given);
  // A run that had no budget in steps is given one in place of its epochs.
  if (given.has("steps") && RunSettings::parse(config.options).training.steps == 0)
    chosen = chosen.with(no_epoch_limits()).with(given);
  Setup wanted = resolve(registry, config.model, config.inference, chosen);
  // A budget that was raised on resuming outranks the entry's own.
  wanted.options = wanted.options.with(completed(chosen, joined({training_options(), scoring_options()})));
  return wanted;
}

// Whether a finished run has all that is asked of it already.
bool needs_nothing(const RunConfig& config, const RunResult& result, const Options& given, const std::string& name,
                   Observer& observer) {
  const Options chosen = config.options.with(given);
  const TrainingSettings before = RunSettings::parse(config.options).training;
  const TrainingSettings now = RunSettings::parse(chosen).training;
  const bool rescored =
      completed(chosen, scoring_options()).values() != completed(config.options, scoring_options()).values();
  const bool extended = rescored || now.epochs != before.epochs || now.steps != before.steps ||
                        now.max_seconds != before.max_seconds || now.patience != before.patience;
  const bool within_reach =
      given.values().size() == 1 && given.has("epochs") && now.epochs <= std::min(before.epochs, result.epochs);
  if (extended && !within_reach) return false;
  observer.note(
      fmt::format("{} is finished; raise --{} to train it further", name, before.steps > 0 ? "steps" : "epochs"));
  return true;
}

Splits same_splits(const RunConfig& config, const Setup& wanted, const std::optional<Vocabulary>& vocabulary,
                   const std::string& name, const Options& given, Observer& observer) {
  require_same_code(config.code, name, given, observer);
  require_same_outside_code(config, wanted, name, given, observer);
  Splits splits = vocabulary ? load_splits(wanted, vocabulary, observer) : splits_for(wanted, observer);
  if (splits.hash == config.data_hash) return splits;
  throw InputError(fmt::format(
      "{}: the training or validation data has changed since {} began; if it has only moved, give --data and --valid",
      wanted.options.text("data"), name));
}

TrainedRun continue_in_memory(const Registry& registry, const TrainedRun& run, const Options& given,
                              Observer& observer) {
  const Stopwatch stopwatch;
  const std::string name = "the run";
  const Setup wanted = setup_for(registry, run.config, given);
  if (needs_nothing(run.config, run.result, given, name, observer)) return run;
  if (run.config.was_imported())
    throw InputError("an imported run has no checkpoint to continue from; use train --init");
  const Splits splits = same_splits(run.config, wanted, run.vocabulary, name, given, observer);
  TrainingRun training(registry, wanted, splits, run.config.command, observer);
  training.continue_from(run.config, run.checkpoint, name);
  return training.complete({}, Cluster(), stopwatch);
}

TrainedRun continue_in_folder(const Registry& registry, const fs::path& run, const Options& given,
                              const Cluster& cluster, Observer& observer) {
  const Stopwatch stopwatch;
  const RunConfig config = read_config(run);
  if (cluster.leads() && !config.was_imported()) repair_finished_run(run, observer);
  const Setup wanted = setup_for(registry, config, given);
  if (cluster.leaders_value(fs::exists(run / kResultFile) ? 1 : 0) > 0) {
    if (needs_nothing(config, read_result(run), given, run, observer)) return read_finished_run(registry, run);
    if (!fs::exists(run / kCheckpointFile))
      throw InputError(fmt::format("{0} has no checkpoint to continue from; use train --init {0}", run.string()));
  }
  const bool knows_words = !has_vocabulary(config.modality) || fs::exists(run / kVocabularyFile);
  const Splits splits = same_splits(
      config, wanted, knows_words ? std::optional(read_vocabulary(run, config)) : std::nullopt, run, given, observer);
  TrainingRun training(registry, wanted, splits, config.command, observer);
  if (cluster.leads() && fs::exists(run / kResultFile)) {
    read_checkpoint(run);  // a damaged checkpoint must not cost a finished run its result
    fs::remove(run / kResultFile);
  }
  return training.complete(run, cluster, stopwatch);
}

}  // namespace

TrainedRun resume(const Registry& registry, const RunSource& source, const Options& given, Observer& observer) {
  const auto* held = std::get_if<TrainedRun>(&source);
  if (held != nullptr && held->folder.empty()) return continue_in_memory(registry, *held, given, observer);
  const fs::path run = held != nullptr ? held->folder : std::get<fs::path>(source);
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
          fmt::format("{0} holds both a run and its unfinished replacement. Finish the replacement with `lvzoo "
                      "resume {0}` alone, or delete {1} to keep the run",
                      run.string(), folder.string()));
    }
    observer.note(fmt::format("continuing the run that --force began, which will replace the one in {}", run.string()));
  }
  TrainedRun trained = continue_in_folder(registry, folder, given, cluster, observer);
  if (destination) destination->commit();
  trained.folder = run;
  return trained;
}

}  // namespace lvzoo
