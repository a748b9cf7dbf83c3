#include <lvzoo/core/error.h>
#include <lvzoo/core/version.h>
#include <lvzoo/train/comparison/continuation.h>
#include <lvzoo/train/store/code_identity.h>
#include <lvzoo/train/store/folder.h>

#include <fmt/ranges.h>

#include <ranges>
#include <set>

namespace lvzoo {
namespace fs = std::filesystem;
namespace {

constexpr const char* kDataHash = "data-hash";
constexpr const char* kTrainingDataHash = "training-data-hash";  // which each run records too
constexpr const char* kFirstReferenceKey = "first_reference";
constexpr const char* kGridKey = "lr_grid_tunes_guide";

// Only a folder in which the first release began a grid is bound to the older meaning of one.
GridScope grid_of_older(const fs::path& folder) {
  const auto on_grid = [](const fs::path& run) {
    return run.filename().string().starts_with("lr-") && predates_code_identity(read_config(run).code);
  };
  return std::ranges::any_of(runs_within(folder), on_grid) ? GridScope::ModelRateOnly : GridScope::RatesInUse;
}

// The first release's defaults among `options`. A command that is run again does not name them.
Options kept_among(const Options& options) {
  const Options older = first_release_options().with({{"valid-samples", "20"}});
  Options kept;
  for (const auto& [name, value] : older.values()) {
    if (options.has(name) && options.text(name) == value) kept.set(name, value);
  }
  return kept;
}

// The defaults, among what all its runs share, of the build that wrote this file.
Options shared_defaults(const StoredComparison& comparison) {
  Options defaults;
  for (const char* name : {"holdout", "components", "states", "covariance", "min-variance", "min-count"}) {
    if (comparison.settings.has(name) && !comparison.options.has(name) && comparison.settings.text(name) != kVaried)
      defaults.set(name, comparison.settings.text(name));
  }
  return defaults;
}

Options before_rate_searches() { return {{"lr-grid", "none"}, {"seeds", "3"}}; }

StoredComparison rebuilt_from_runs(const fs::path& folder) {
  const std::vector<fs::path> runs = runs_within(folder);
  const auto latest =
      std::ranges::max(runs, {}, [](const fs::path& run) { return fs::last_write_time(run / kConfigFile); });
  const RunConfig config = read_config(latest);
  StoredComparison comparison{config.options.with({{"model", config.model}, {kTrainingDataHash, config.data_hash}}),
                              config.code};
  comparison.grid = grid_of_older(folder);
  comparison.rebuilt = true;
  comparison.kept = kept_among(config.options);
  if (!last_trained_by_this_code(config.code)) comparison.kept = comparison.kept.with(shared_defaults(comparison));
  const auto was_tuned = [](const fs::path& run) { return fs::exists(run.parent_path() / kTuningFile); };
  if (!last_trained_by_this_code(config.code) && std::ranges::none_of(runs, was_tuned))
    comparison.kept = comparison.kept.with(before_rate_searches());
  comparison.settings.erase("always-anneal");
  const Options own = entry_options(config.inference);
  for (const auto& [name, value] : own.values()) comparison.settings.erase(name);
  return comparison;
}

}  // namespace

Options shared_settings(const ComparisonPlan& plan, const Candidate& row, const Splits& splits) {
  const Setup& setup = row.setup;
  const std::vector<Option> of_data = joined({source_options(), reading_options()});
  Options settings = only(setup.options, joined({of_data, scoring_options(), setup.model.options}))
                         .with({{"model", setup.model.name}});
  // With several models, each has defaults of its own.
  if (row.varied.contains("model")) {
    const Options scoring = only(settings, scoring_options());
    settings = only(settings, of_data);
    for (const auto& [option, value] : scoring.values()) {
      if (!row.varied.contains(option)) settings.set(fmt::format("{} (for {})", option, setup.model.name), value);
    }
  }
  std::string source;
  for (const auto& [option, value] : row.varied) {
    settings.erase(option);
    if (find_option(of_data, option) != nullptr || option == "model") source += fmt::format("{}={} ", option, value);
  }
  return settings.with(plan.limits)
      .with({{source + kTrainingDataHash, splits.hash},
             {source + kDataHash, splits.hash + (splits.test ? "-" + splits.test->data().hash() : "")}});
}

void keep_older_defaults(ComparisonPlan& plan, const Options& asked) {
  for (Candidate& candidate : plan.entries | std::views::join) {
    const fs::path first = plan.run(candidate, 0).folder;
    if (!fs::exists(first / kConfigFile)) continue;
    const RunConfig config = read_config(first);
    const Setup& setup = candidate.setup;
    Options defaults = only(config.options, joined({training_options(), collapse_options(), setup.strategy.options,
                                                    guide_options(setup.guide_families), machine_options()}));
    // Under one build, only the defaults that depend on the other entries can differ.
    if (config.code == code_identity())
      defaults = only(defaults, {Option::text("restarts", ""), Option::text("precision", "")});
    const Options chosen = asked.with(candidate.given).with(entry_options(setup.inference));
    for (const auto& [name, value] : chosen.values()) defaults.erase(name);
    for (const char* name : {"seed", "threads", "device", "audit-with"}) defaults.erase(name);
    candidate.setup.set(defaults);
  }
}

Options options_from_runs(const fs::path& folder, const Options& settings) {
  std::set<std::string> names, rates;
  std::set<int64_t> seeds;
  Options options = settings;
  for (const fs::path& run : runs_within(folder)) {
    const RunConfig config = read_config(run);
    names.insert(config.inference);
    seeds.insert(config.options.integer("seed"));
    if (run.filename().string().starts_with("lr-") && !entry_options(config.inference).has("lr"))
      rates.insert(config.options.text("lr"));
    options.set("command", config.command);
  }
  if (seeds.empty()) throw InputError(fmt::format("{} holds no runs", folder.string()));
  options.erase(kDataHash);
  options.erase(kTrainingDataHash);
  return options.with({{"inference", fmt::to_string(fmt::join(names, ","))},
                       {"lr-grid", fmt::to_string(fmt::join(rates, ","))},
                       {"seed", std::to_string(*seeds.begin())},
                       {"seeds", std::to_string(*seeds.rbegin() - *seeds.begin() + 1)}});
}

void write_comparison(const fs::path& folder, const StoredComparison& comparison) {
  write_json(folder / kComparisonFile, {{"format_version", kFormatVersion},
                                        {"lvzoo_version", version()},
                                        {"code", comparison.code},
                                        {kGridKey, comparison.grid == GridScope::RatesInUse},
                                        {"settings", options_json(comparison.settings)},
                                        {"options", options_json(comparison.options)},
                                        {"kept", options_json(comparison.kept)},
                                        {kFirstReferenceKey, comparison.first_reference},
                                        {"scored_data", comparison.scored_data}});
}

std::optional<StoredComparison> read_comparison(const fs::path& folder, Observer& observer) {
  const fs::path path = folder / kComparisonFile;
  if (!fs::exists(path)) return std::nullopt;
  StoredComparison comparison;
  int64_t format = 0;
  try {
    const Json stored = read_json(path);
    naming_file_in_errors(path, [&] {
      format = stored.at("format_version");
      comparison.code = stored.value("code", "");
      comparison.grid = stored.value(kGridKey, false) ? GridScope::RatesInUse : grid_of_older(folder);
      comparison.settings = options_from_json(stored.at("settings"));
      comparison.options = options_from_json(stored.value("options", Json::object()));
      comparison.kept =
          kept_among((format == 1 ? first_release_options() : comparison.options).with(comparison.settings));
      comparison.kept = comparison.kept.with(stored.contains("kept") ? options_from_json(stored["kept"])
                                                                     : shared_defaults(comparison));
      comparison.scored_data = stored.value("scored_data", Options::Values());
      comparison.first_reference = stored.value(kFirstReferenceKey, "");
      if (stored.contains(kFirstReferenceKey)) return;
      comparison.kept = comparison.kept.with(before_rate_searches());
      if (!comparison.options.values().empty()) comparison.options = before_rate_searches().with(comparison.options);
    });
  } catch (const InputError& damage) {
    if (runs_within(folder).empty())
      throw InputError(fmt::format("{}\nThe comparison holds no runs, so delete {} and start again", damage.what(),
                                   folder.string()));
    observer.note(
        fmt::format("{} is damaged, and will be rebuilt from the runs. They do not record the test data, so make sure "
                    "that it is the same",
                    path.string()));
    comparison = rebuilt_from_runs(folder);
  }
  if (format > kFormatVersion) throw InputError(fmt::format("{} comes from a newer lvzoo", path.string()));
  return comparison;
}

void require_same(const Options& earlier, const Options& wanted, const Setup& setup, const fs::path& folder) {
  const Options stored =
      completed({}, joined({scoring_options(), training_options(), setup.model.options, setup.strategy.options}))
          .with({{"patience-share", "0"}})
          .with(earlier);
  // Files may move, since their hash stands for them.
  // Runs that were not annealed like the others are scored again.
  const std::vector<std::string> harmless{"data", "valid", "test", "threads", "checkpoint-seconds", "always-anneal"};
  for (const auto& [name, value] : wanted.values()) {
    if (std::ranges::count(harmless, name) > 0 || !stored.has(name) || same_value(stored.text(name), value) ||
        stored.text(name) == kVaried)
      continue;
    throw InputError(fmt::format("{} exists, and was run with {}; choose another --out, or replace it with --force",
                                 folder.string(),
                                 name.ends_with(kDataHash) ? "other data"
                                 : name == "audit-with"    ? "another --audit-along, or other entries beside it"
                                                           : fmt::format("--{} {}", name, stored.text(name))));
  }
}

}  // namespace lvzoo
