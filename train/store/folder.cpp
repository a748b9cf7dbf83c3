#include <lvzoo/core/error.h>
#include <lvzoo/core/machine/memory.h>
#include <lvzoo/core/option_sets.h>
#include <lvzoo/core/version.h>
#include <lvzoo/train/data/in_memory.h>
#include <lvzoo/train/data/parsing/unicode.h>
#include <lvzoo/train/data/read.h>
#include <lvzoo/train/results/serialization.h>
#include <lvzoo/train/store/folder.h>

#include <fmt/format.h>

namespace lvzoo {
namespace fs = std::filesystem;
namespace {

constexpr std::array kInputOptions{"data", "valid", "test", "init", "init-assignments", "tables", "config"};

bool names_a_file(const Options& options, const std::string& name) {
  if (!options.has(name)) return false;
  const std::string& value = options.text(name);
  if (name == "init-assignments" && (value == kAuto || value == "none")) return false;
  return !value.empty() && value != "-" && !InMemory::is_name(value) &&
         (name.starts_with("init") || !is_built_in(value));
}

bool is_ours(const fs::path& folder) {
  const auto marked = [&](const char* name) {
    const Json json =
        fs::is_regular_file(folder / name) ? Json::parse(read_file(folder / name), nullptr, false) : Json();
    return json.contains("format_version") && json.contains("lvzoo_version");
  };
  return marked(kConfigFile) || marked(kComparisonFile);
}

}  // namespace

// A comparison whose own file is damaged is still known by its runs.
bool is_run_or_comparison(const fs::path& folder) {
  return is_ours(folder) || (fs::exists(folder / kComparisonFile) && !runs_within(folder).empty());
}

std::vector<std::string> input_files(const Options& options) {
  std::vector<std::string> files;
  for (const char* name : kInputOptions) {
    if (names_a_file(options, name)) files.push_back(options.text(name));
  }
  return files;
}

Options with_absolute_paths(Options options) {
  for (const char* name : kInputOptions) {
    if (names_a_file(options, name)) options.set(name, fs::absolute(options.text(name)).lexically_normal().string());
  }
  return options;
}

Json options_json(const Options& options) {
  Json json = Json::object();
  for (const auto& [name, value] : options.values())
    json[name] = is_utf8(value) ? Json(value) : Json(std::vector<uint8_t>(value.begin(), value.end()));
  return json;
}

Options options_from_json(const Json& json) {
  Options options;
  for (const auto& [name, value] : json.items()) {
    const auto bytes = value.is_array() ? value.get<std::vector<uint8_t>>() : std::vector<uint8_t>();
    options.set(name, value.is_array() ? std::string(bytes.begin(), bytes.end()) : value.get<std::string>());
  }
  return options;
}

Json names_json(const Names& names) {
  Json json = Json::object();
  if (!names.columns.empty()) json["columns"] = names.columns;
  if (!names.levels.empty()) json["levels"] = names.levels;
  if (!names.labels.empty()) json["labels"] = names.labels;
  for (const ValueKind kind : names.kinds) json["kinds"].push_back(traits_of(kind).plural);
  if (!names.inputs.empty()) json.update({{"inputs", names.inputs}, {"input_levels", names.input_levels}});
  if (const auto& shapes = names.tensor_shapes) {
    json.update({{"shape", shapes->x}, {"reals", shapes->are_reals}});
    if (shapes->inputs) json["input_shape"] = *shapes->inputs;
  }
  return json;
}

Names names_from_json(const Json& json, int64_t width) {
  const Names none;
  Names names{json.value("columns", none.columns), json.value("levels", none.levels),
              json.value("labels", none.labels)};
  for (const int64_t given : {std::ssize(names.columns), std::ssize(names.levels)}) {
    if (given != 0 && given != width)
      throw InputError(fmt::format("'columns' and 'levels' must have one entry for each of {} columns", width));
  }
  for (const std::string& kind : json.value("kinds", none.columns)) names.kinds.push_back(modality_named(kind).values);
  names.inputs = json.value("inputs", none.inputs);
  names.input_levels = json.value("input_levels", none.input_levels);
  if (json.contains("shape")) {
    names.tensor_shapes = {.x = json.at("shape"), .are_reals = json.at("reals")};
    if (json.contains("input_shape")) names.tensor_shapes->inputs = json.at("input_shape").get<std::vector<int64_t>>();
  }
  if (names.inputs.size() != names.input_levels.size() || (!names.kinds.empty() && std::ssize(names.kinds) != width))
    throw InputError("'kinds' needs an entry for each column, and 'input_levels' one for each input");
  for (size_t i = 0; i < names.levels.size(); ++i) {
    if (names.levels[i].empty() && (names.kinds.empty() || names.kinds[i] == ValueKind::Class))
      throw InputError("each column of classes needs a level in 'levels'");
  }
  return names;
}

void write_config(const fs::path& folder, const RunConfig& config) {
  Json data{{"kind", name_of(config.modality)},
            {"size", config.size},
            {"image_width", config.image_width},
            {"hash", config.data_hash}};
  data.update(names_json(config.names));
  write_json(folder / kConfigFile, {{"format_version", kFormatVersion},
                                    {"lvzoo_version", version()},
                                    {"code", config.code},
                                    {"outside_code", config.outside_code},
                                    {"model", config.model},
                                    {"inference", config.inference},
                                    {"command", config.command},
                                    {"data", data},
                                    {"options", options_json(config.options)}});
}

RunConfig read_config(const fs::path& folder) {
  const fs::path path = folder / kConfigFile;
  if (fs::exists(folder / kComparisonFile)) {
    throw InputError(fmt::format("{} is a comparison; name one of the runs inside it", folder.string()));
  }
  if (!fs::exists(path))
    throw InputError(fmt::format("{} is not an lvzoo run: it has no {}", folder.string(), kConfigFile));
  const Json stored = read_json(path);
  RunConfig config;
  naming_file_in_errors(path, [&] {
    const Json json = migrated_config(stored);
    const Json& data = json.at("data");
    config = {json.at("model"),
              json.at("inference"),
              {},
              modality_named(data.at("kind")),
              data.at("size"),
              data.at("image_width"),
              data.at("hash"),
              json.at("command"),
              json.at("code"),
              json.at("outside_code"),
              names_from_json(data, data.at("size"))};
    if (config.names.levels.empty() ==
        (config.modality.values == ValueKind::Class || std::ranges::count(config.names.kinds, ValueKind::Class) > 0))
      throw InputError("columns of classes, and no others, have 'levels'");
    config.options = options_from_json(json.at("options"));
    if (config.size < 1 || config.image_width < 0) throw InputError("the size of the data must be positive");
    require_memory(64 * static_cast<double>(config.size), "data of this size");
  });
  return config;
}

Json vocabulary_json(const Vocabulary& vocabulary) {
  return {{"vocabulary", vocabulary.words()},
          {"eos", vocabulary.end() ? Json(vocabulary.words()[*vocabulary.end()]) : Json()}};
}

Vocabulary vocabulary_from_json(const Json& json) {
  const Json& words = json.at("vocabulary");
  if (!words.is_array() || words.empty() || !std::ranges::all_of(words, &Json::is_string)) {
    throw InputError("'vocabulary' must be a list of strings");
  }
  const Json end = json.value("eos", Json());
  if (!end.is_null() && !end.is_string()) throw InputError("'eos' must be a word of the vocabulary, or null");
  return {words.get<std::vector<std::string>>(), end.is_null() ? std::nullopt : std::optional(end.get<std::string>())};
}

void write_vocabulary(const fs::path& folder, const Vocabulary& vocabulary) {
  if (vocabulary.size() > 0) write_json(folder / kVocabularyFile, vocabulary_json(vocabulary));
}

Vocabulary read_vocabulary(const fs::path& folder, const RunConfig& config) {
  Vocabulary vocabulary;
  vocabulary.names = config.names;
  if (!has_vocabulary(config.modality)) return vocabulary;
  const Json json = read_json(folder / kVocabularyFile);
  naming_file_in_errors(folder / kVocabularyFile, [&] {
    vocabulary = vocabulary_from_json(json);
    vocabulary.names = config.names;
    if (vocabulary.size() != config.size) {
      throw InputError(fmt::format("it has {} words, and the model has {}", vocabulary.size(), config.size));
    }
  });
  return vocabulary;
}

void write_json(const fs::path& path, const Json& json) {
  write_file(path, json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
}

void write_metrics(const fs::path& folder, const Curve& curve) {
  std::string lines;
  for (const EpochRecord& record : curve) lines += serialized(record).dump() + "\n";
  write_file(folder / kMetricsFile, lines);
}

Curve read_metrics(const fs::path& folder) {
  Curve curve;
  const std::string text = read_file(folder / kMetricsFile);
  naming_file_in_errors(folder / kMetricsFile, [&] {
    for (const std::string& line : split(text, '\n')) {
      if (!line.empty()) curve.push_back(deserialized<EpochRecord>(Json::parse(line)));
    }
  });
  return curve;
}

Curve metrics_if_intact(const fs::path& folder) {
  try {
    return read_metrics(folder);
  } catch (const InputError&) {
    return {};
  }
}

TensorFile read_checkpoint(const fs::path& folder) {
  TensorFile checkpoint = read_tensors(folder / kCheckpointFile);
  naming_file_in_errors(folder / kCheckpointFile, [&] { checkpoint = migrated_checkpoint(std::move(checkpoint)); });
  return checkpoint;
}

Progress progress_in(const TensorFile& checkpoint, const std::string& source) {
  Progress progress;
  naming_file_in_errors(source, [&] {
    progress = deserialized<Progress>(Json::parse(Json(checkpoint.metadata).at("progress").get<std::string>()));
  });
  return progress;
}

RunResult read_result(const fs::path& folder) {
  const Json json = read_json(folder / kResultFile);
  RunResult result;
  naming_file_in_errors(folder / kResultFile, [&] { result = deserialized<RunResult>(migrated_result(json, folder)); });
  return result;
}

void naming_file_in_errors(const fs::path& path, const std::function<void()>& read) {
  try {
    read();
  } catch (const NewerFormat& error) {
    throw NewerFormat(fmt::format("{}: {}", path.string(), error.what()));
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", path.string(), error.what()));
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    throw InputError(fmt::format("{}:{}", path.string(), message.substr(message.find(']') + 1)));
  }
}

std::vector<fs::path> runs_within(const fs::path& comparison) {
  std::vector<fs::path> runs;
  for (const fs::directory_entry& entry : fs::directory_iterator(comparison)) {
    if (!entry.is_directory()) continue;
    std::ranges::copy_if(fs::directory_iterator(entry), std::back_inserter(runs),
                         [](const fs::path& run) { return fs::exists(run / kConfigFile) && is_ours(run); });
  }
  std::ranges::sort(runs);
  return runs;
}

bool ProfileFile::is_foreign_in(const std::filesystem::path& folder) const {
  return std::filesystem::exists(folder / name) && !read_file(folder / name).starts_with(beginning);
}

}  // namespace lvzoo
