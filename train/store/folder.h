// The files of a run's folder. docs/runs.md describes them.
#pragma once

#include <lvzoo/core/options.h>
#include <lvzoo/train/data/vocabulary.h>
#include <lvzoo/train/results/training.h>
#include <lvzoo/train/store/files.h>
#include <lvzoo/train/store/migrations.h>
#include <lvzoo/train/store/run_config.h>

namespace lvzoo {

constexpr const char* kConfigFile = "config.json";
constexpr const char* kVocabularyFile = "vocabulary.json";
constexpr const char* kWeightsFile = "model.safetensors";
constexpr const char* kCheckpointFile = "checkpoint.safetensors";
constexpr const char* kBaselineFile = "baseline.safetensors";
constexpr const char* kMetricsFile = "metrics.jsonl";
constexpr const char* kScoresFile = "scores.safetensors";
// Not every run has these, and a user may have files of the same names. Ours are known by how they begin.
struct ProfileFile {
  const char *name, *beginning;

  bool is_foreign_in(const std::filesystem::path& folder) const;
};
constexpr std::array kProfileFiles{ProfileFile{"profiles.csv", "class,parameter,column,level,input,"},
                                   ProfileFile{"profiles.tex", "% Profiles, from lvzoo."}};
constexpr const char* kResultFile = "result.json";  // written last, so its presence means that the run is finished
constexpr const char* kReportFile = "report.html";
constexpr const char* kComparisonFile = "comparison.json";
constexpr const char* kTuningFile = "tuning.json";  // beside the runs of an entry
constexpr const char* kPlotsFolder = "figures";     // beside a page

// Stands in a comparison's settings for an option that has only ever been varied.
constexpr const char* kVaried = "(varied)";

// The files and runs that the options name as input.
std::vector<std::string> input_files(const Options& options);
// The same options with every input file named absolutely, so that a run can be resumed from any folder.
Options with_absolute_paths(Options options);

// Each value as a string, or as a list of bytes if it is not UTF-8, as a file's name need not be.
Json options_json(const Options& options);
Options options_from_json(const Json& json);

void write_config(const std::filesystem::path& folder, const RunConfig& config);
RunConfig read_config(const std::filesystem::path& folder);

// {vocabulary, eos}, as in the tables of `import` and `export`.
Json vocabulary_json(const Vocabulary& vocabulary);
Vocabulary vocabulary_from_json(const Json& json);
// {columns, levels, labels}, each only if there are any, as in config.json and in those tables.
Json names_json(const Names& names);
Names names_from_json(const Json& json, int64_t width);
void write_vocabulary(const std::filesystem::path& folder, const Vocabulary& vocabulary);
Vocabulary read_vocabulary(const std::filesystem::path& folder, const RunConfig& config);

void write_json(const std::filesystem::path& path, const Json& json);

void write_metrics(const std::filesystem::path& folder, const Curve& curve);
Curve read_metrics(const std::filesystem::path& folder);
// The same, or an empty curve if the file is lost or damaged.
Curve metrics_if_intact(const std::filesystem::path& folder);
TensorFile read_checkpoint(const std::filesystem::path& folder);
// Throws an InputError that names `source` if the checkpoint holds none.
Progress progress_in(const TensorFile& checkpoint, const std::string& source);
RunResult read_result(const std::filesystem::path& folder);

// Runs `read`, and turns whatever it finds wrong with the JSON of a file into an InputError that names the file.
void naming_file_in_errors(const std::filesystem::path& path, const std::function<void()>& read);

// The folders of the runs that a comparison has begun.
std::vector<std::filesystem::path> runs_within(const std::filesystem::path& comparison);

bool is_run_or_comparison(const std::filesystem::path& folder);

}  // namespace lvzoo
