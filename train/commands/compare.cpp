// A comparison is fair because all its runs share one set of splits, one thread count, one budget and one evaluator,
// unless --vary says otherwise, and because initial weights and data order depend on the seed and never on the
// strategy.
#include <lvzoo/train/commands/commands.h>
#include <lvzoo/train/comparison/continuation.h>
#include <lvzoo/train/comparison/outputs.h>
#include <lvzoo/train/comparison/processor.h>
#include <lvzoo/train/comparison/scheduler.h>
#include <lvzoo/train/comparison/statistics/folds.h>
#include <lvzoo/train/comparison/statistics/summary.h>
#include <lvzoo/train/comparison/tuning/tuning.h>
#include <lvzoo/train/fit/continuing.h>
#include <lvzoo/train/fit/feasibility.h>
#include <lvzoo/train/fit/training_run.h>
#include <lvzoo/train/results/serialization.h>
#include <lvzoo/train/store/code_identity.h>
#include <lvzoo/train/store/destination.h>

#include <fmt/format.h>

#include <ranges>

namespace lvzoo {
namespace {

// Finds what is wrong with the planned runs that have begun, and mends what can be. Returns whether all are finished.
// New runs get as many threads as the stored ones had.
bool check_stored_runs(ComparisonPlan& plan, const Options& given, const Cluster& cluster, Observer& observer) {
  bool all_finished = true;
  for (const PlannedRun& run : plan.runs()) {
    if (std::filesystem::exists(run.folder / kConfigFile)) {
      const RunConfig config = read_config(run.folder);
      const Options& stored = config.options;
      require_same_outside_code(config, run.setup, run.folder, given, observer);
      require_same(stored, with_absolute_paths(run.setup.options).with(decided_in(stored, run.setup)), run.setup,
                   run.folder);
      plan.threads = RunSettings::parse(stored).machine.threads;
      if (cluster.leads()) repair_finished_run(run.folder, observer);
    }
    all_finished = all_finished && std::filesystem::exists(run.folder / kResultFile);
  }
  return cluster.leaders_value(all_finished ? 1 : 0) > 0;
}

// Reads each row's data and finds every fault that can be found without training. Adds what the rows share to `stored`.
void check_rows(const Registry& registry, ComparisonPlan& plan, ComparisonData& data, bool continues,
                StoredComparison& stored, Observer& observer) {
  const Options earlier = stored.settings;
  if (stored.rebuilt) stored.settings = {};
  Observer silent;
  for (Entry& entry : plan.entries) {
    const Candidate& row = entry.front();
    const bool is_later_fold = row.varied.contains("fold") && Fold::parse(row.varied.at("fold"))->number > 1;
    const Splits& splits = data.splits_of(row.setup, is_later_fold ? silent : observer);
    for (Candidate& candidate : entry) candidate.setup = candidate.setup.for_data(splits.shape.modality);
    const Options settings = shared_settings(plan, row, splits);
    if (continues) require_same(earlier, settings, row.setup, plan.folder);
    stored.settings = stored.settings.with(settings);
    for (const auto& [option, value] : row.varied) {
      if (!stored.settings.has(option)) stored.settings.set(option, kVaried);
    }
    TrainingRun(registry, row.setup, splits, "", silent).initialize();
    const std::string scored_data = stored.scored_data[row.folder_name()] = scored_data_of(splits, row.setup);
    for (Candidate& candidate : entry) candidate.scored_data = scored_data;
  }
}

// Writing takes about as long as a very quick run, so those share a report.
std::function<void(double)> interim_reports(Reporter& reporter) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::duration<double> kQuick(3);
  return [&reporter, kQuick, written = std::optional<Clock::time_point>()](double seconds) mutable {
    if (written && seconds < kQuick.count() && Clock::now() - *written < kQuick) return;
    reporter.write_interim();
    written = Clock::now();
  };
}

bool has_budget_in_seconds(const ComparisonPlan& plan) {
  return std::ranges::any_of(plan.entries, [](const Entry& entry) {
    return RunSettings::parse(entry.front().setup.options).training.max_seconds > 0;
  });
}

std::string data_hashes(const Options& settings) {
  std::string hashes;
  for (const auto& [name, value] : settings.values()) hashes += name.ends_with("data-hash") ? value : "";
  return hashes;
}

// If one run of a model had to be annealed, so must the others that are scored on the same data. Returns whether any
// row learns of that only now.
bool asks_for_annealing(ComparisonPlan& plan) {
  const auto rows = plan.entries | std::views::join;
  for (Candidate& row : rows) row.results.clear();  // some may have been scored again
  read_finished_runs(plan);
  bool asked = false;
  const auto is_auto = [](const Candidate& row) { return row.setup.options.text("evaluator") == kAuto; };
  for (const Candidate& annealed : rows) {
    const auto was_annealed = [](const RunResult& result) { return result.has_score_of(NllKind::Ais); };
    if (!is_auto(annealed) || std::ranges::none_of(annealed.results, was_annealed)) continue;
    for (Candidate& row : rows) {
      if (!is_auto(row) || row.setup.options.flag("always-anneal") ||
          row.setup.model.name != annealed.setup.model.name ||
          (row.scored_data != annealed.scored_data && plan.settings.folds == 0))
        continue;
      row.setup.set({{"always-anneal", "true"}});
      asked = true;
    }
  }
  return asked;
}

bool asks_for_more_seeds(ComparisonPlan& plan) {
  if (plan.settings.seeds) return false;
  read_finished_runs(plan);
  std::vector<Entry> entries = pooled_over_folds(plan.entries);
  const std::vector<Candidate*> ranking = ranked(entries);
  const bool asked = ask_for_more_seeds(ranking, summarize(entries, ranking, plan.settings), plan.settings.max_seeds);
  for (Entry& entry : plan.entries) {
    const Entry& pooled =
        *std::ranges::find(entries, entry.front().label(), [](const Entry& e) { return e.front().label(); });
    for (size_t rate = 0; rate < entry.size(); ++rate) entry[rate].seeds = pooled[rate].seeds;
  }
  return asked;
}

}  // namespace

std::optional<ComparisonResult> compare(const Registry& registry, const Options& given, Observer& observer) {
  const Cluster cluster = Cluster::world();
  require_one_job(cluster, given);
  const OutputSettings output = output_table().parse(given);
  const std::filesystem::path begun = work_in_progress(output.out, Stored::Comparison);
  const auto earlier = output.out.empty() || output.force ? std::nullopt : read_comparison(begun, observer);
  StoredComparison stored = earlier.value_or(StoredComparison{.code = code_identity()});
  const Options asked_before = stored.options;
  stored.options = stored.kept.with(given);
  ComparisonPlan plan = plan_comparison(registry, stored.options, stored.settings, cluster);
  if (!earlier) stored.first_reference = plan.settings.reference;
  plan.settings.reference_is_fixed = plan.settings.reference == stored.first_reference;
  if (earlier) plan.folder = begun;
  if (earlier) keep_first_defaults(plan, asked_before.with(given));
  const bool continues = cluster.leaders_value(earlier ? 1 : 0) > 0;

  // Every fault that can be found is found before anything is written.
  for (const std::string& note : plan.notes) observer.note(note);
  for (const Entry& entry : plan.entries) {
    const Setup& setup = entry.front().setup;
    for (const std::string& warning : setup.warnings) observer.note("warning: " + warning);
    if (cluster.leads() && !continues)
      require_writable(plan.folder, Stored::Comparison, output.force, given.with(setup.options));
  }
  ComparisonData data;
  check_rows(registry, plan, data, earlier.has_value(), stored, observer);
  cluster.require_same("data", data_hashes(stored.settings));

  std::optional<Destination> destination;
  if (cluster.leads() && continues) destination.emplace(output.out, Stored::Comparison);
  if (cluster.leads() && !continues) destination.emplace(output.out, Stored::Comparison, output.force, given);
  const bool replaces = cluster.leaders_value(destination && destination->replaces() ? 1 : 0) > 0;
  if (replaces) {
    plan.folder = replacement_of(output.out);
    observer.note(fmt::format("working in {}, which replaces the rest once it is finished", plan.folder.string()));
  }

  Reporter reporter(registry, plan, output.command);
  const Scheduler scheduler{registry,       data,     cluster,
                            output.command, observer, cluster.leads() ? interim_reports(reporter) : [](double) {}};
  adopt_rates(plan);
  // The scores of another build are left as they are, unless this one adds runs.
  const auto asks_for_one_method = [&] { return last_trained_by_this_code(stored.code) && asks_for_annealing(plan); };
  do {
    if (!check_stored_runs(plan, given, cluster, observer)) {
      require_same_code(stored.code, plan.folder, given, observer);
      stored.code = code_identity();
      if (has_budget_in_seconds(plan)) {
        cluster.require_same("kinds of processor under --max-seconds", processor_kind());
        require_same_processor(stored.processor, plan.folder);
        stored.processor = processor_kind();
      }
    }
    if (cluster.leads()) write_comparison(plan.folder, stored);
    cluster.wait_for_all();  // the stored runs are mended
    asks_for_one_method();
    scheduler.search_rates(plan);
    scheduler.complete(plan);
  } while (asks_for_one_method() || asks_for_more_seeds(plan));
  cluster.wait_for_all();
  if (!destination) return std::nullopt;
  observer.stage("writing the report");
  if (replaces) {
    destination->commit();
    plan.folder = destination->path();
    for (Candidate& candidate : plan.entries | std::views::join) candidate.results.clear();  // they name their folders
  }
  return reporter.write_all([&](const Candidate& row) { return &data.splits_of(row.setup, observer).shown(); });
}

}  // namespace lvzoo
