// A comparison is fair because all its runs share one set of splits, one thread count, one budget and one evaluator,
// and because initial weights and data order depend on the seed and never on the strategy.
#include <lvzoo/train/commands/compare.h>
#include <lvzoo/train/comparison/continuation.h>
#include <lvzoo/train/comparison/outputs.h>
#include <lvzoo/train/comparison/scheduler.h>
#include <lvzoo/train/comparison/summary.h>
#include <lvzoo/train/pipeline/initial_run.h>
#include <lvzoo/train/pipeline/training_run.h>
#include <lvzoo/train/results/serialization.h>

namespace lvzoo {
namespace {

// New runs get as many threads as the stored ones had.
void check_stored_runs(ComparisonPlan& plan) {
  for (const PlannedRun& run : plan.runs()) {
    if (!std::filesystem::exists(run.folder / kConfigFile)) continue;
    const RunConfig config = read_config(run.folder);
    // An option that is newer than the run had its default there.
    const Options stored = completed({}, run.recipe.model.options).with(config.options);
    require_same(stored, with_absolute_paths(run.recipe.options), run.folder);
    plan.threads = RunSettings::parse(stored).machine.threads;
  }
}

}  // namespace

std::optional<ComparisonResult> run_comparison(const Registry& registry, const Options& given, Observer& observer) {
  const Cluster cluster = Cluster::world();
  const Options options = with_inherited(registry, given);
  const OutputSettings output = output_table().parse(options);
  const std::optional<Options> earlier =
      output.out.empty() || output.force ? std::nullopt : read_shared_settings(output.out);
  ComparisonPlan plan = plan_comparison(registry, options, earlier.value_or(Options()));
  const bool continues = cluster.leaders_value(earlier ? 1 : 0) > 0;

  // Every fault that can be found is found before anything is written.
  for (const auto& entry : plan.entries) {
    const Recipe& recipe = entry.front().recipe;
    for (const std::string& warning : recipe.warnings) observer.note("warning: " + warning);
    if (cluster.leads() && !continues) require_writable(plan.folder, output.force, options.with(recipe.options));
  }
  const Splits splits = splits_for(plan.any_recipe(), observer);
  const Options settings = shared_settings(plan, splits);
  if (earlier) require_same(completed({}, plan.any_recipe().model.options).with(*earlier), settings, plan.folder);
  Observer silent;
  for (const auto& entry : plan.entries) TrainingRun(registry, entry.front().recipe, splits, "", silent).initialize();
  if (continues) check_stored_runs(plan);

  std::unique_ptr<FolderLock> lock;
  if (cluster.leads()) {
    lock = continues ? std::make_unique<FolderLock>(plan.folder) : claim_folder(plan.folder, output.force, options);
    write_shared_settings(plan.folder, settings);
  }
  cluster.wait_for_all();
  Scheduler{registry, splits, cluster, output.command, observer}.complete(plan.runs(), plan.threads);
  if (!cluster.leads()) return std::nullopt;

  ComparisonResult comparison{.model = plan.any_recipe().model.name,
                              .data = required(options, "data"),
                              .command = output.command,
                              .lr_grid = plan.lr_grid,
                              .report = (plan.folder / kReportFile).string(),
                              .true_nll = splits.shown().data().true_nll};
  for (auto& entry : plan.entries) {
    for (Candidate& candidate : entry) {
      for (int64_t index = 0; index < plan.seeds; ++index) {
        const std::filesystem::path folder = plan.run(candidate, index).folder;
        candidate.results.push_back(read_result(folder));
        candidate.results.back().path = folder.string();
        comparison.runs.push_back(candidate.results.back());
      }
    }
  }
  const std::vector<Candidate> ranking = ranked(plan.entries);
  comparison.summary = summarize(ranking);
  write_outputs(registry, comparison, ranking, splits.shown(), plan.folder);
  return comparison;
}

Json compare(const Registry& registry, const Options& given, Observer& observer) {
  const auto comparison = run_comparison(registry, given, observer);
  return comparison ? serialized(*comparison) : Json();
}

}  // namespace lvzoo
