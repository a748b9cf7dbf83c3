#include <lvzoo/core/error.h>
#include <lvzoo/train/store/destination.h>
#include <lvzoo/train/store/folder.h>

#include <fmt/format.h>

#include <regex>

namespace lvzoo {
namespace fs = std::filesystem;
namespace {

// A replacement has these names in turn, so that a commit that was cut short can be finished: while it is written,
// while the old files go, and while its own move in.
constexpr const char *kBeingWritten = ".replacement", *kWhole = ".replacement-whole",
                     *kMovingIn = ".replacement-moving";

std::vector<fs::path> file_names(Stored kind) {
  if (kind == Stored::Run)
    return {kConfigFile, kVocabularyFile, kWeightsFile,          kCheckpointFile,       kBaselineFile, kMetricsFile,
            kScoresFile, kReportFile,     kProfileFiles[0].name, kProfileFiles[1].name, kResultFile};
  return {kComparisonFile, kReportFile,   "results.json", "results.csv",
          "results.md",    "results.tex", "runs.csv",     "curves.csv"};
}

Stored kind_of(const fs::path& folder) {
  return fs::exists(folder / kComparisonFile) ? Stored::Comparison : Stored::Run;
}

std::vector<fs::path> files_below(const fs::path& folder) {
  std::vector<fs::path> files;
  for (auto entry = fs::recursive_directory_iterator(folder); entry != fs::recursive_directory_iterator(); ++entry) {
    if (entry->path().filename() == kBeingWritten) entry.disable_recursion_pending();
    if (entry->is_regular_file() && !is_scratch_file(*entry)) files.push_back(entry->path().lexically_relative(folder));
  }
  return files;
}

std::vector<fs::path> plots_in(const fs::path& folder) {
  std::vector<fs::path> plots;
  if (!fs::is_directory(folder / kPlotsFolder)) return plots;
  for (const fs::path& plot : fs::directory_iterator(folder / kPlotsFolder)) {
    if (plot.extension() == ".svg") plots.push_back(kPlotsFolder / plot.filename());
  }
  return plots;
}

bool is_own_plot(const fs::path& path) {
  return read_file(path).starts_with(R"(<svg xmlns="http://www.w3.org/2000/svg" font-family="Helvetica, Arial)");
}

// Of a run's usual files, those that this one has no use for.
std::vector<fs::path> never_written(const fs::path& run) {
  try {
    const RunConfig config = read_config(run);
    std::vector<fs::path> names;
    if (config.was_imported()) names = {kCheckpointFile, kBaselineFile, kMetricsFile, kScoresFile, kReportFile};
    if (!has_vocabulary(config.modality)) names.emplace_back(kVocabularyFile);
    return names;
  } catch (const InputError&) {
    return {};  // a damaged run must still be replaceable
  }
}

// Whether a run lies where its comparison would put it, unlike one that the user has saved or copied there.
bool is_in_its_place(const fs::path& run) {
  const Json config = Json::parse(read_file(run / kConfigFile));
  const std::string entry = config.value("inference", ""), strategy = entry.substr(0, entry.find(':'));
  const std::string row = run.parent_path().filename();
  // Options follow the strategy's name, or a digest of them does if they are long.
  static const std::regex with_options("(_.*=.*|_[0-9a-f]{16})?"), with_flags("(_.*)?"),
      by_seed("(lr-.+-)?seed-[0-9]+");
  return row.starts_with(strategy) &&
         std::regex_match(row.substr(strategy.size()), entry == strategy ? with_options : with_flags) &&
         std::regex_match(run.filename().string(), by_seed);
}

bool holds_tuning(const fs::path& row) {
  const fs::path path = row / kTuningFile;
  return fs::is_regular_file(path) && Json::parse(read_file(path), nullptr, false).contains("options_digest");
}

bool is_blank(const fs::path& folder) { return std::ranges::all_of(fs::directory_iterator(folder), is_scratch_file); }

bool lies_within(const fs::path& path, const fs::path& folder) {
  const fs::path relative = path.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

void require_free(const fs::path& folder, const std::vector<fs::path>& names) {
  const std::vector<fs::path> own = own_files(folder);
  for (const fs::path& name : names) {
    if (fs::exists(folder / name) && std::ranges::count(own, name) == 0) {
      throw InputError(
          fmt::format("lvzoo did not write {}, so not even --force replaces it; move it, or choose another --out",
                      (folder / name).string()));
    }
  }
}

// Also the folders that this leaves empty.
void remove_files(const fs::path& folder, const std::vector<fs::path>& files) {
  for (const fs::path& file : files) {
    fs::remove(folder / file);
    for (fs::path parent = file.parent_path();
         !parent.empty() && fs::exists(folder / parent) && is_blank(folder / parent); parent = parent.parent_path())
      fs::remove_all(folder / parent);
  }
}

void finish_commit(const fs::path& folder) {
  if (fs::exists(folder / kWhole)) {
    // The files by which the others are known as ours come first in the list, and go last.
    std::vector<fs::path> old = own_files(folder);
    std::ranges::reverse(old);
    remove_files(folder, old);
    fs::rename(folder / kWhole, folder / kMovingIn);
  }
  if (!fs::exists(folder / kMovingIn)) return;
  std::vector<fs::path> files = files_below(folder / kMovingIn);
  std::ranges::partition(files, [](const fs::path& file) { return file != kResultFile; });
  for (const fs::path& file : files) {
    fs::create_directories((folder / file).parent_path());
    fs::rename(folder / kMovingIn / file, folder / file);
  }
  fs::remove_all(folder / kMovingIn);
}

bool is_committing(const fs::path& folder) { return fs::exists(folder / kWhole) || fs::exists(folder / kMovingIn); }

fs::path created(const fs::path& folder, Stored kind, bool force, const Options& options) {
  require_writable(folder, kind, force, options);
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) throw InputError(fmt::format("{}: cannot create the folder: {}", folder.string(), error.message()));
  return folder;
}

}  // namespace

std::vector<fs::path> audit_files(const fs::path& folder) {
  std::vector<fs::path> files{"audit.json", "audit.csv", "audit.tex", "audit.html"};
  std::ranges::copy_if(plots_in(folder), std::back_inserter(files),
                       [](const fs::path& plot) { return plot.filename().string().starts_with("audit-"); });
  std::erase_if(files, [&](const fs::path& file) { return !fs::exists(folder / file); });
  return files;
}

bool holds_audit(const fs::path& folder) {
  const fs::path path = folder / "audit.json";
  return fs::is_regular_file(path) && Json::parse(read_file(path), nullptr, false).contains("false_alarm_rate");
}

std::vector<fs::path> own_files(const fs::path& folder) {
  const Stored kind = kind_of(folder);
  std::vector<fs::path> files = file_names(kind);
  std::erase_if(files, [&](const fs::path& file) { return !fs::is_regular_file(folder / file); });
  for (const fs::path& name : kind == Stored::Run ? never_written(folder) : std::vector<fs::path>())
    std::erase(files, name);
  for (const ProfileFile& file : kProfileFiles) {
    if (file.is_foreign_in(folder)) std::erase(files, file.name);
  }
  if (holds_audit(folder)) {
    std::ranges::copy_if(audit_files(folder), std::back_inserter(files),
                         [](const fs::path& file) { return !file.has_parent_path(); });
  }
  std::ranges::copy_if(plots_in(folder), std::back_inserter(files),
                       [&](const fs::path& plot) { return is_own_plot(folder / plot); });
  for (const fs::path& row : kind == Stored::Comparison ? fs::directory_iterator(folder) : fs::directory_iterator()) {
    if (holds_tuning(row)) files.push_back(row.filename() / kTuningFile);
  }
  for (const fs::path& run : kind == Stored::Comparison ? runs_within(folder) : std::vector<fs::path>()) {
    if (!is_in_its_place(run)) continue;
    for (const fs::path& file : own_files(run)) files.push_back(run.lexically_relative(folder) / file);
  }
  return files;
}

void require_writable(const fs::path& folder, Stored kind, bool force, const Options& options) {
  if (!fs::exists(folder) || (fs::is_directory(folder) && is_blank(folder))) return;
  if (!fs::is_directory(folder) || !(is_run_or_comparison(folder) || is_committing(folder))) {
    throw InputError(fmt::format(
        "{} exists and is no lvzoo run or comparison, so not even --force replaces it; choose another --out",
        folder.string()));
  }
  if (!force)
    throw InputError(fmt::format("{} exists; choose another --out, or replace it with --force", folder.string()));
  const fs::path home = fs::canonical(folder);
  for (const std::string& name : input_files(options)) {
    const fs::path input = fs::absolute(name);
    if (lies_within(fs::weakly_canonical(input), home) || lies_within(fs::weakly_canonical(input.parent_path()), home))
      throw InputError(fmt::format("{} holds the input {}, so --force will not replace it", folder.string(), name));
  }
  require_free(folder, file_names(kind));
}

fs::path replacement_of(const fs::path& folder) { return folder / kBeingWritten; }

fs::path work_in_progress(const fs::path& folder, Stored kind) {
  return fs::exists(replacement_of(folder) / file_names(kind).front()) ? replacement_of(folder) : folder;
}

Destination::Destination(const fs::path& folder, Stored kind, bool force, const Options& options)
    : folder_(folder), path_(folder), lock_(created(folder, kind, force, options)) {
  require_writable(folder, kind, force, options);  // another process may have finished here before the lock was ours
  finish_commit(folder);
  if (is_blank(folder)) return;
  path_ = replacement_of(folder);
  fs::remove_all(path_);
  fs::create_directory(path_);
}

Destination::Destination(const fs::path& folder, Stored kind) : folder_(folder), lock_(folder) {
  finish_commit(folder);
  path_ = work_in_progress(folder, kind);
}

Destination::~Destination() {
  if (!replaces()) return;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(path_, error), end; !error && entry != end; entry.increment(error)) {
    if (entry->path().filename() == kCheckpointFile) return;
  }
  if (!error) fs::remove_all(path_, error);
}

void Destination::commit() {
  if (!replaces()) return;
  fs::rename(path_, folder_ / kWhole);
  path_ = folder_;
  finish_commit(folder_);
}

void write_whole(const fs::path& to, Stored kind, bool force, const std::function<void(const fs::path&)>& write) {
  Destination destination(to, kind, force, {});
  try {
    write(destination.path());
  } catch (...) {
    remove_files(destination.path(), files_below(destination.path()));  // a part would only block another try
    throw;
  }
  destination.commit();
}

void copy_folder(const fs::path& from, const fs::path& to, bool force) {
  const std::vector<fs::path> files = files_below(from);
  write_whole(to, kind_of(from), force, [&](const fs::path& place) {
    require_free(to, files);
    for (const fs::path& file : files) {
      fs::create_directories((place / file).parent_path());
      write_file(place / file, read_file(from / file));
    }
  });
}

}  // namespace lvzoo
