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

StoredComparison comparison_from_json(const Json& json) {
  return {.settings = options_from_json(json.at("settings")),
          .code = json.at("code"),
          .options = options_from_json(json.at("options")),
          .scored_data = json.at("scored_data"),
          .kept = options_from_json(json.at("kept")),
          .first_reference = json.at("first_reference"),
          .processor = json.value("processor", "")};
}

StoredComparison rebuilt_from_runs(const fs::path& folder) {
  const fs::path latest = std::ranges::max(runs_within(folder), {},
                                           [](const fs::path& run) { return fs::last_write_time(run / kConfigFile); });
  const RunConfig config = read_config(latest);
  StoredComparison comparison = comparison_from_json(comparison_around(latest));
  comparison.rebuilt = true;
  comparison.settings.set(kTrainingDataHash, config.data_hash);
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

void keep_first_defaults(ComparisonPlan& plan, const Options& asked) {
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
                                        {"settings", options_json(comparison.settings)},
                                        {"options", options_json(comparison.options)},
                                        {"kept", options_json(comparison.kept)},
                                        {"first_reference", comparison.first_reference},
                                        {"processor", comparison.processor},
                                        {"scored_data", comparison.scored_data}});
}

std::optional<StoredComparison> read_comparison(const fs::path& folder, Observer& observer) {
  const fs::path path = folder / kComparisonFile;
  if (!fs::exists(path)) return std::nullopt;
  StoredComparison comparison;
  try {
    const Json stored = read_json(path);
    naming_file_in_errors(path, [&] { comparison = comparison_from_json(migrated_comparison(stored, folder)); });
  } catch (const NewerFormat&) {
    throw;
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
  return comparison;
}

void require_same(const Options& earlier, const Options& wanted, const Setup& setup, const fs::path& folder) {
  const Options stored =
      completed({}, joined({scoring_options(), training_options(), setup.model.options, setup.strategy.options}))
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
