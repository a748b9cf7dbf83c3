#include <lvzoo/core/option_sets.h>
#include <lvzoo/train/data/formats/formats.h>
#include <lvzoo/train/results/convergence.h>
#include <lvzoo/train/results/serialization.h>
#include <lvzoo/train/store/code_identity.h>
#include <lvzoo/train/store/folder.h>
#include <lvzoo/train/store/migrations.h>

#include <regex>

namespace lvzoo {
namespace fs = std::filesystem;
namespace {

int64_t format_of(const Json& stored) {
  const auto format = stored.at("format_version").get<int64_t>();
  if (format > kFormatVersion) {
    throw NewerFormat(
        fmt::format("format_version {} comes from a newer lvzoo; this one reads up to {}", format, kFormatVersion));
  }
  return format;
}

void add_absent(Json& object, const Json& defaults) {
  for (const auto& [key, value] : defaults.items()) {
    if (!object.contains(key)) object[key] = value;
  }
}

// What format 1 did, under the options that format 2 gave it.
Options format_1_defaults() { return {{"reader", "1"}, {"bag-length", "0"}}; }

// What format 2 did, under the options that format 3 gave it.
Options format_2_behaviour() { return {{"patience-share", "0"}, {"level-case", "keep"}, {"time-column", "none"}}; }

// In format 2, `reader` 1 stood for all of these.
Options format_1_reading(const std::string& data) {
  return {{"quotes", "on"}, {"split-words", "true"}, {"plain-lines", extension_of(data)}, {"allow-grey", "true"}};
}

Options with_named_reading(Options options, const std::string& data) {
  const bool as_in_format_1 = options.has("reader") && options.text("reader") == "1";
  options.erase("reader");
  if (!as_in_format_1) return options;
  if (options.has("quotes") && options.text("quotes") == kAuto) options.erase("quotes");
  return format_1_reading(data).with(options);
}

// Those of `options` that have the value of an earlier default. A command that is run again does not name them.
Options earlier_defaults_among(const Options& options, const std::string& data) {
  Options kept;
  const Options earlier = format_1_reading(data).with(
      {{"bag-length", "0"}, {"valid-samples", "20"}, {"level-case", "keep"}, {"time-column", "none"}});
  for (const auto& [name, value] : earlier.values()) {
    if (options.has(name) && options.text(name) == value) kept.set(name, value);
  }
  return kept;
}

// Format 3 changed these defaults, and began to search for rates.
Options format_2_defaults(const Options& settings, const Options& asked) {
  Options kept{{"lr-grid", "none"}, {"seeds", "3"}};
  for (const char* name : {"holdout", "components", "states", "covariance", "min-variance", "min-count"}) {
    if (settings.has(name) && !asked.has(name) && settings.text(name) != kVaried) kept.set(name, settings.text(name));
  }
  return kept;
}

// In format 1, a grid varied --lr alone.
Options scope_of_grid(const fs::path& comparison) {
  const auto began_in_format_1 = [](const fs::path& run) {
    return run.filename().string().starts_with("lr-") && began_in_unrecorded_build(read_config(run).code);
  };
  return std::ranges::any_of(runs_within(comparison), began_in_format_1) ? Options{{"lr-grid-scope", "lr"}} : Options();
}

std::string data_of_comparison(const Options& settings, const fs::path& folder) {
  const std::vector<fs::path> runs = runs_within(folder);
  if (settings.has("data") && settings.text("data") != kVaried) return settings.text("data");
  return runs.empty() ? "" : read_config(runs.front()).options.text("data");
}

}  // namespace

Json migrated_config(Json config) {
  const int64_t format = format_of(config);
  if (format == kFormatVersion) return config;
  add_absent(config, {{"code", ""}, {"outside_code", ""}});
  Options options = options_from_json(config.at("options"));
  if (format == 1) options = format_1_defaults().with(options);
  options = with_named_reading(options, options.has("data") ? options.text("data") : "");
  if (options.has("m-steps")) options.set("acceleration", "none");
  config["options"] = options_json(format_2_behaviour().with(options));
  config["format_version"] = kFormatVersion;
  return config;
}

// Results and checkpoints carry no version, so these two go by what is absent.
Json migrated_result(Json result, const fs::path& run) {
  if (result.at("stopped") == "imported") add_absent(result, serialized(RunResult()));
  add_absent(result, {{"code", ""}, {"records", result.at("epochs")}});
  if (result.contains("warnings")) return result;
  result["warnings"] = Json::array();
  const bool frozen = read_config(run).options.text("freeze") == "model";
  RunResult typed = deserialized<RunResult>(result);
  if (const auto warning =
          unconverged(typed, metrics_if_intact(run), frozen ? Criterion::NegativeElbo : Criterion::Nll))
    typed.warnings.push_back(*warning);
  return serialized(typed);
}

TensorFile migrated_checkpoint(TensorFile checkpoint) {
  Json progress = Json::parse(Json(checkpoint.metadata).at("progress").get<std::string>());
  if (!progress.contains("figure_sum")) return checkpoint;
  add_absent(progress, {{"objective_sum", progress["figure_sum"]},
                        {"objectives", Json::array()},
                        {"objective_since_record", progress["figure_sum"]},
                        {"examples_since_record", progress.at("examples")},
                        {"best_step", 0},
                        {"total_seconds", progress.at("seconds")},
                        {"search", serialized(Progress())["search"]}});
  checkpoint.metadata["progress"] = progress.dump();
  NamedTensors renamed;
  for (const auto& [name, tensor] : checkpoint.tensors)
    renamed[std::regex_replace(name, std::regex("^shadow"), "audited")] = tensor;
  checkpoint.tensors = std::move(renamed);
  return checkpoint;
}

// Format 1's EM stored its priors and counts, which batch EM works out for itself.
void drop_obsolete_tensors(NamedTensors& stored, const NamedTensors& wanted) {
  const std::regex derived(R"(strategy\.(prior\d+|counts\d+|emission_counts))");
  std::erase_if(
      stored, [&](const auto& item) { return !wanted.contains(item.first) && std::regex_match(item.first, derived); });
}

Json migrated_comparison(Json comparison, const fs::path& folder) {
  const int64_t format = format_of(comparison);
  if (format == kFormatVersion) return comparison;
  add_absent(comparison,
             {{"code", ""}, {"options", Json::object()}, {"scored_data", Json::object()}, {"first_reference", ""}});
  Options settings = options_from_json(comparison.at("settings"));
  const std::string data = data_of_comparison(settings, folder);
  const Options asked = with_named_reading(options_from_json(comparison["options"]), data);
  if (format == 1) settings = Options{{"reader", "1"}}.with(settings);
  settings = format_2_behaviour().with(with_named_reading(settings, data));
  Options kept = earlier_defaults_among((format == 1 ? format_1_defaults() : asked).with(settings), data)
                     .with(format_2_defaults(settings, asked));
  if (!comparison.value("lr_grid_tunes_guide", false)) kept = kept.with(scope_of_grid(folder));
  comparison.update({{"format_version", kFormatVersion},
                     {"settings", options_json(settings)},
                     {"options", options_json(asked)},
                     {"kept", options_json(kept)}});
  return comparison;
}

Json comparison_around(const fs::path& run) {
  const fs::path folder = run.parent_path().parent_path();
  const RunConfig config = read_config(run);
  const auto is_today = [](const fs::path& each) { return format_of(read_json(each / kConfigFile)) == kFormatVersion; };
  Options kept = earlier_defaults_among(config.options, config.options.text("data")).with(scope_of_grid(folder));
  if (!std::ranges::all_of(runs_within(folder), is_today)) kept = kept.with(format_2_defaults(config.options, {}));
  return {{"code", config.code},           {"settings", options_json(config.options.with({{"model", config.model}}))},
          {"options", Json::object()},     {"kept", options_json(kept)},
          {"scored_data", Json::object()}, {"first_reference", ""}};
}

}  // namespace lvzoo
