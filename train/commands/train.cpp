// The commands `train` and `resume`.
#include <lvzoo/models/support/error.h>
#include <lvzoo/train/commands/commands.h>
#include <lvzoo/train/config/settings.h>
#include <lvzoo/train/pipeline/training_run.h>
#include <lvzoo/train/store/tensors.h>

#include <fmt/format.h>

namespace lvzoo {
namespace fs = std::filesystem;

Json train(const Registry& registry, const Options& given, Observer& observer) {
  const Cluster cluster = Cluster::world();
  Options options = Options{{"force", "false"}, {"command", ""}}.with(with_inherited(registry, given));
  const std::string& model = required(options, "model");
  if (entries(registry, model, required(options, "inference"), options).size() > 1) {
    throw InputError("train takes one strategy; use compare for several");
  }
  Recipe recipe = resolve(registry, model, options.text("inference"), options);
  require_applicable(options, {recipe}, {"model", "inference", "out", "force", "command", "config"});
  for (const std::string& warning : recipe.warnings) observer.note("warning: " + warning);
  if (recipe.options.integer("threads") == 0) recipe.options.set("threads", std::to_string(cluster.cores()));
  required(options, "data");
  const fs::path folder = required(options, "out");
  options = options.with(recipe.options);  // an entry can name an input too
  if (cluster.leads()) require_writable(folder, options.flag("force"), options);

  const Splits splits = splits_for(recipe, observer);
  TrainingRun job(registry, recipe, splits, options.text("command"), observer);
  job.initialize();
  const auto lock = cluster.leads() ? claim_folder(folder, options.flag("force"), options) : nullptr;
  return job.complete(folder, cluster);
}

Json resume(const Registry& registry, const fs::path& run, const Options& given, Observer& observer) {
  const Cluster cluster = Cluster::world();
  const RunConfig config = read_config(run);
  const auto lock = cluster.leads() ? std::make_unique<FolderLock>(run) : nullptr;
  const Options chosen = config.options.with(given);
  Recipe wanted = resolve(registry, config.model, config.inference, chosen);
  // A budget that was raised on resuming outranks the entry's own.
  wanted.options = wanted.options.with(completed(chosen, training_options()));

  bool extended = false;
  for (const char* budget : {"epochs", "max-seconds", "patience"}) {
    extended = extended || (given.has(budget) && given.real(budget) != config.options.real(budget));
  }
  if (cluster.agree(fs::exists(run / kResultFile) ? 1 : 0) > 0) {
    const Json result = read_json(run / kResultFile);
    const bool within_reach =
        given.values().size() == 1 && given.has("epochs") &&
        given.integer("epochs") <= std::min(config.options.integer("epochs"), result.value("epochs", int64_t{0}));
    if (!extended || within_reach) {
      observer.note(fmt::format("{} is finished; raise --epochs to train it further", run.string()));
      return cluster.leads() ? result : Json();
    }
    if (!fs::exists(run / kCheckpointFile)) {
      throw InputError(fmt::format("{0} has no checkpoint to continue from; use train --init {0}", run.string()));
    }
  }

  const bool has_vocabulary = config.modality == Modality::Bits || fs::exists(run / kVocabularyFile);
  const Splits splits =
      has_vocabulary ? load_splits(wanted, read_vocabulary(run, config), observer) : splits_for(wanted, observer);
  if (splits.hash != config.data_hash) {
    throw InputError(fmt::format(
        "{}: the training or validation data has changed since {} began; if it has only moved, give --data and --valid",
        wanted.options.text("data"), run.string()));
  }
  TrainingRun job(registry, wanted, splits, config.command, observer);
  if (cluster.leads() && fs::exists(run / kResultFile)) {
    read_tensors(run / kCheckpointFile);  // a damaged checkpoint must not cost a finished run its result
    fs::remove(run / kResultFile);
  }
  return job.complete(run, cluster);
}

}  // namespace lvzoo
