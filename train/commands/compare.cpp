// A comparison is fair because all its runs share one set of splits, one thread count, one budget and one evaluator,
// and because initial weights and data order depend on the seed and never on the strategy.
#include <lvzoo/train/commands/for_cli.h>
#include <lvzoo/train/comparison/continuation.h>
#include <lvzoo/train/comparison/outputs.h>
#include <lvzoo/train/comparison/scheduler.h>
#include <lvzoo/train/comparison/statistics/inequalities.h>
#include <lvzoo/train/comparison/statistics/summary.h>
#include <lvzoo/train/pipeline/continuing.h>
#include <lvzoo/train/pipeline/initial_run.h>
#include <lvzoo/train/pipeline/training_run.h>
#include <lvzoo/train/results/serialization.h>
#include <lvzoo/train/scoring/warnings.h>
#include <lvzoo/train/store/code_identity.h>

#include <ranges>

namespace lvzoo {
namespace {

// Finds what is wrong with the planned runs that have begun, and mends what can be. Returns whether all are finished.
// New runs get as many threads as the stored ones had.
bool check_stored_runs(ComparisonPlan& plan, const Cluster& cluster, Observer& observer) {
  bool all_finished = true;
  for (const PlannedRun& run : plan.runs()) {
    if (std::filesystem::exists(run.folder / kConfigFile)) {
      const Options stored = read_config(run.folder).options;
      require_same(stored, with_absolute_paths(run.recipe.options), run.recipe, run.folder);
      plan.threads = RunSettings::parse(stored).machine.threads;
      if (cluster.leads()) repair_finished_run(run.folder, observer);
    }
    all_finished = all_finished && std::filesystem::exists(run.folder / kResultFile);
  }
  return cluster.leaders_value(all_finished ? 1 : 0) > 0;
}

void read_new_results(ComparisonPlan& plan) {
  for (Candidate& candidate : plan.entries | std::views::join) {
    while (std::ssize(candidate.results) < candidate.seeds) {
      const std::filesystem::path folder = plan.run(candidate, std::ssize(candidate.results)).folder;
      RunResult& result = candidate.results.emplace_back(read_result(folder));
      result.path = folder.string();
      if (result.warnings) continue;
      const Criterion criterion = RunSettings::parse(candidate.recipe.options).training.criterion();
      if (const auto warning = unconverged(result, metrics_if_intact(folder), criterion)) result.warnings = {*warning};
    }
  }
}

}  // namespace

std::optional<ComparisonResult> run_comparison(const Registry& registry, const Options& given, Observer& observer) {
  const Cluster cluster = Cluster::world();
  const Options options = with_inherited(registry, given);
  const OutputSettings output = output_table().parse(options);
  const auto earlier = output.out.empty() || output.force ? std::nullopt : read_comparison(output.out, observer);
  StoredComparison stored = earlier.value_or(StoredComparison{.code = code_identity()});
  ComparisonPlan plan = plan_entries(registry, options, stored.settings);
  const bool continues = cluster.leaders_value(earlier ? 1 : 0) > 0;

  // Every fault that can be found is found before anything is written.
  for (const Entry& entry : plan.entries) {
    const Recipe& recipe = entry.front().recipe;
    for (const std::string& warning : recipe.warnings) observer.note("warning: " + warning);
    if (cluster.leads() && !continues) require_writable(plan.folder, output.force, options.with(recipe.options));
  }
  const Splits splits = splits_for(plan.any_recipe(), observer);
  stored.settings = shared_settings(plan, splits);
  if (earlier) require_same(earlier->settings, stored.settings, plan.any_recipe(), plan.folder);
  Observer silent;
  for (const Entry& entry : plan.entries) TrainingRun(registry, entry.front().recipe, splits, "", silent).initialize();
  plan_rates(registry, options, splits, stored.grid, plan);

  std::unique_ptr<FolderLock> lock;
  if (cluster.leads())
    lock = continues ? std::make_unique<FolderLock>(plan.folder) : claim_folder(plan.folder, output.force, options);
  cluster.wait_for_all();

  ComparisonResult comparison;
  std::vector<Candidate*> ranking;
  do {
    if (!check_stored_runs(plan, cluster, observer)) {
      require_same_code(stored.code, plan.folder, options, observer);
      stored.code = code_identity();
    }
    if (cluster.leads()) write_comparison(plan.folder, stored);
    Scheduler{registry, splits, cluster, output.command, observer}.complete(plan.runs(), plan.threads);
    read_new_results(plan);
    ranking = ranked(plan.entries);
    comparison = summarize(plan.entries, ranking, plan.settings);
  } while (!plan.settings.seeds && ask_for_more_seeds(ranking, comparison, plan.settings.max_seeds));
  if (!cluster.leads()) return std::nullopt;

  add_unequal_settings(ranking, comparison.summary);
  comparison.model = plan.any_recipe().model.name;
  comparison.data = required(options, "data");
  comparison.command = output.command;
  comparison.code = code_identity();
  comparison.report = (plan.folder / kReportFile).string();
  comparison.true_nll = splits.shown().data().true_nll;
  for (const Candidate& candidate : plan.entries | std::views::join)
    std::ranges::copy(candidate.results, std::back_inserter(comparison.runs));
  write_outputs(registry, comparison, ranking, splits.shown(), plan.folder);
  return comparison;
}

Json compare(const Registry& registry, const Options& given, Observer& observer) {
  const auto comparison = run_comparison(registry, given, observer);
  return comparison ? serialized(*comparison) : Json();
}

}  // namespace lvzoo
