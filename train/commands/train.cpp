#include <lvzoo/core/error.h>
#include <lvzoo/train/commands/commands.h>
#include <lvzoo/train/config/settings.h>
#include <lvzoo/train/fit/feasibility.h>
#include <lvzoo/train/fit/finish.h>
#include <lvzoo/train/fit/training_run.h>
#include <lvzoo/train/fit/warm_start/initial_run.h>
#include <lvzoo/train/results/serialization.h>
#include <lvzoo/train/store/destination.h>

namespace lvzoo {
namespace fs = std::filesystem;

TrainedRun train(const Registry& registry, const Options& given, Observer& observer, WriteUp when) {
  const Stopwatch stopwatch;
  const Cluster cluster = Cluster::world();
  require_one_job(cluster, given);
  cluster.choose_gpu();
  Options options = with_inherited(registry, given);
  const OutputSettings output = output_table().parse(options);
  const std::string& model = required(options, "model");
  const std::string entry =
      options.has("inference") ? required(options, "inference") : recommended_strategy(registry, model, options);
  if (entries(registry, model, entry, options).size() > 1) {
    throw InputError("train takes one strategy; use compare for several");
  }
  Setup setup = resolve(registry, model, entry, options);
  require_applicable(options, {setup}, {"model", "inference", "out", "force", "command", "config"});
  for (const std::string& warning : setup.warnings) observer.note("warning: " + warning);
  if (setup.options.integer("threads") == 0) setup.options.set("threads", std::to_string(cluster.cores()));
  required(options, "data");
  const fs::path folder = output.out;
  const bool stores = cluster.leads() && !folder.empty();
  options = options.with(setup.options);  // an entry can name an input too
  if (stores) require_writable(folder, Stored::Run, output.force, options);

  const auto splits = std::make_shared<const Splits>(splits_for(setup, observer));
  cluster.require_same("data", splits->hash);
  TrainingRun training(registry, setup, *splits, output.command, observer);
  training.initialize();
  const auto destination = stores ? std::make_unique<Destination>(folder, Stored::Run, output.force, options) : nullptr;
  if (!folder.empty() || !write_up_can_wait(training.run(), *splits)) when = WriteUp::Now;
  TrainedRun trained = training.complete(destination ? destination->path() : folder, cluster, stopwatch, when);
  if (when == WriteUp::OnDemand)
    trained.write_up = [splits](TrainedRun& run, Observer& later) { write_up(run, *splits, later); };
  if (destination) destination->commit();
  trained.folder = folder;
  return trained;
}

}  // namespace lvzoo
