// The command `compare`. It is fair because all its runs share one set of splits, one thread count, one budget and one
// evaluator, and because initial weights and data order depend on the seed and never on the strategy.
#include <lvzoo/models/support/error.h>
#include <lvzoo/train/commands/commands.h>
#include <lvzoo/train/comparison/summary.h>
#include <lvzoo/train/config/settings.h>
#include <lvzoo/train/pipeline/run_figures.h>
#include <lvzoo/train/pipeline/training_run.h>
#include <lvzoo/train/report/pages.h>
#include <lvzoo/train/store/version.h>

#include <fmt/format.h>

#include <mutex>
#include <thread>

namespace lvzoo {
namespace fs = std::filesystem;
namespace {

// An entry as a folder name, with distinct entries kept distinct.
std::string folder_name(std::string entry) {
  std::ranges::replace(entry, ':', '_');
  std::ranges::replace(entry, '/', '%');
  return entry;
}

std::string without_limits(const std::string& entry) {
  std::vector<std::string> pieces = split(entry, ':');
  std::erase_if(
      pieces, [](const std::string& piece) { return piece.starts_with("epochs=") || piece.starts_with("patience="); });
  return fmt::format("{}", fmt::join(pieces, ":"));
}

constexpr const char* kDataHash = "data-hash";

Options read_settings(const fs::path& folder) {
  const Json stored = read_json(folder / kComparisonFile);
  Options settings;
  naming_file_in_errors(folder / kComparisonFile, [&] {
    for (const auto& [name, value] : stored.at("settings").items()) settings.set(name, value.get<std::string>());
  });
  return settings;
}

void require_same(const Options& stored, const Options& wanted, const fs::path& folder) {
  // Files may move, since their hash stands for them.
  const std::vector<std::string> harmless{"data", "valid", "test", "threads", "checkpoint-seconds"};
  for (const auto& [name, value] : wanted.values()) {
    if (std::ranges::count(harmless, name) > 0 || !stored.has(name) || stored.text(name) == value) continue;
    throw InputError(fmt::format("{} exists, and was run with {}; choose another --out, or replace it with --force",
                                 folder.string(),
                                 name == kDataHash ? "other data" : fmt::format("--{} {}", name, stored.text(name))));
  }
}

// Passes on only the wish to pause, since several runs talking at once would be noise.
class Muted : public Observer {
 public:
  explicit Muted(Observer& outer) : outer_(outer) {}
  bool should_pause() override { return outer_.should_pause(); }

 private:
  Observer& outer_;
};

class Comparison {
 public:
  Comparison(const Registry& registry, const Options& given, Observer& observer)
      : registry_(registry),
        options_(Options{{"force", "false"}, {"command", ""}, {"lr-grid", ""}}.with(with_inherited(registry, given))),
        observer_(observer),
        muted_(observer),
        seeds_(completed(options_, {Option::integer("seeds", 3, 1, "")}).integer("seeds")) {
    if (options_.has("out") && !options_.flag("force") &&
        fs::exists(fs::path(options_.text("out")) / kComparisonFile)) {
      earlier_ = read_settings(options_.text("out"));
    }
    plan_candidates();
    required(options_, "data");
    folder_ = required(options_, "out");
  }

  Json run() {
    const bool force = options_.flag("force");
    const bool continues = cluster_.agree(earlier_ ? 1 : 0) > 0;
    for (const auto& entry : candidates_) {
      if (cluster_.leads() && !continues) require_writable(folder_, force, options_.with(entry.front().recipe.options));
    }
    const Splits splits = splits_for(candidates_.front().front().recipe, observer_);
    const Options settings = shared_settings(splits);
    if (earlier_) require_same(*earlier_, settings, folder_);
    plan_runs(splits, continues);

    std::unique_ptr<FolderLock> lock;
    if (cluster_.leads()) {
      lock = continues ? std::make_unique<FolderLock>(folder_) : claim_folder(folder_, force, options_);
      write_json(folder_ / kComparisonFile,
                 {{"format_version", kFormatVersion}, {"lvzoo_version", version()}, {"settings", settings.values()}});
    }
    cluster_.agree(0);
    run_missing(splits);
    cluster_.agree(0);
    return cluster_.leads() ? report(splits) : Json();
  }

 private:
  struct Task {
    Recipe recipe;
    fs::path folder;
  };

  void plan_candidates() {
    const std::string& model = required(options_, "model");
    const std::vector<std::string> names = entries(registry_, model, required(options_, "inference"), options_);
    std::vector<Recipe> recipes;
    // Strategies have stopping rules of their own by default; here all get the most generous.
    limits_ = {{"epochs", "0"}, {"patience", "0"}};
    for (const std::string& name : names) {
      recipes.push_back(resolve(registry_, model, name, options_));
      for (const std::string& warning : recipes.back().warnings) observer_.note("warning: " + warning);
      const Options usual = resolve(registry_, model, without_limits(name), options_).options;
      for (const char* limit : {"epochs", "patience"}) {
        limits_.set(limit, std::to_string(std::max(limits_.integer(limit), usual.integer(limit))));
      }
    }
    for (const char* limit : {"epochs", "patience"}) {
      if (earlier_ && earlier_->has(limit)) limits_.set(limit, earlier_->text(limit));
      if (options_.has(limit)) limits_.set(limit, options_.text(limit));
    }
    require_applicable(options_, recipes,
                       {"model", "inference", "out", "force", "command", "config", "seeds", "lr-grid"});
    if (!options_.text("lr-grid").empty()) grid_ = split(options_.text("lr-grid"), ',');
    for (const std::string& rate : grid_) Option::positive("lr-grid", 1, "").check(rate);

    int64_t runs = 0;
    for (const std::string& name : names) {
      candidates_.emplace_back();
      if (grid_.empty() || entry_options(name).has("lr")) {
        candidates_.back().push_back({resolve(registry_, model, name, limits_.with(options_))});
      } else {
        for (const auto& rate : grid_)
          candidates_.back().push_back({resolve(registry_, model, name, limits_.with(options_).with({{"lr", rate}}))});
      }
      runs += seeds_ * std::ssize(candidates_.back());
    }
    threads_ = recipes.front().options.integer("threads");
    if (threads_ == 0) threads_ = std::max<int64_t>(1, available_cores() / runs);
  }

  Task task(const Candidate& candidate, int64_t index) const {
    Recipe recipe = candidate.recipe;
    const std::string seed = std::to_string(recipe.options.integer("seed") + index);
    recipe.options = recipe.options.with({{"seed", seed}, {"threads", std::to_string(threads_)}});
    const std::string rate = grid_.empty() ? "" : fmt::format("lr-{}-", recipe.options.real("lr"));
    return {recipe, folder_ / folder_name(recipe.inference) / (rate + "seed-" + seed)};
  }

  // Finds every fault that can be found before anything is written.
  void plan_runs(const Splits& splits, bool continues) {
    for (const auto& entry : candidates_) {
      TrainingRun(registry_, entry.front().recipe, splits, "", muted_).initialize();
      for (const Candidate& candidate : entry) {
        for (int64_t index = 0; index < seeds_; ++index) tasks_.push_back(task(candidate, index));
      }
    }
    for (const Task& planned : tasks_) {
      if (!continues || !fs::exists(planned.folder / kConfigFile)) continue;
      const Options stored = read_config(planned.folder).options;
      require_same(stored, TrainingRun(registry_, planned.recipe, splits, "", muted_).config().options, planned.folder);
      threads_ = stored.integer("threads");  // new runs get what the old ones had
    }
  }

  // What every run in the folder has in common, whichever strategies a later command names.
  Options shared_settings(const Splits& splits) const {
    const Recipe& recipe = candidates_.front().front().recipe;
    return only(recipe.options, joined({source_options(), reading_options(), scoring_options(), recipe.model.options}))
        .with(limits_)
        .with({{"model", recipe.model.name},
               {kDataHash, splits.hash + (splits.test ? "-" + splits.test->data().hash() : "")}});
  }

  void run_missing(const Splits& splits) {
    std::vector<Task> missing;
    for (Task& planned : tasks_) {
      planned.recipe.options.set("threads", std::to_string(threads_));
      if (!fs::exists(planned.folder / kResultFile)) missing.push_back(planned);
    }
    cluster_.agree(0);  // every rank has made the same list before any run finishes
    const int64_t workers = std::max<int64_t>(1, cluster_.cores() / threads_);
    observer_.note(fmt::format("{} runs to do and {} kept, {} at a time with {} thread{} each", missing.size(),
                               tasks_.size() - missing.size(), workers * cluster_.size(), threads_,
                               threads_ == 1 ? "" : "s"));
    use_threads(threads_);
    std::mutex turn;
    size_t next = cluster_.rank();
    size_t finished = 0;
    std::exception_ptr error;
    const auto work = [&] {
      std::unique_lock lock(turn);
      while (next < missing.size() && !error) {
        const Task& mine = missing[std::exchange(next, next + cluster_.size())];
        lock.unlock();
        try {
          const Json result = run_one(mine, splits);
          lock.lock();
          observer_.note(describe(result));
          observer_.progress(static_cast<double>(finished += cluster_.size()) / static_cast<double>(missing.size()));
        } catch (...) {
          if (!lock.owns_lock()) lock.lock();
          error = std::current_exception();
        }
      }
    };
    std::vector<std::jthread> pool;
    for (int64_t i = 0; i < std::min(workers, std::ssize(missing)); ++i) pool.emplace_back(work);
    pool.clear();
    if (error) std::rethrow_exception(error);
  }

  Json run_one(const Task& mine, const Splits& splits) {
    fs::create_directories(mine.folder);
    const FolderLock lock(mine.folder);
    return TrainingRun(registry_, mine.recipe, splits, options_.text("command"), muted_)
        .complete(mine.folder, Cluster());
  }

  static std::string describe(const Json& result) {
    const std::string name =
        fmt::format("{}, seed {}", result["inference"].get<std::string>(), result["seed"].get<int64_t>());
    if (result["status"] != "ok") return fmt::format("{}: failed: {}", name, result["stopped"].get<std::string>());
    const Json& valid = result["valid"];
    return fmt::format("{}: {} epochs in {:.1f} s{}{}", name, result["epochs"].get<int64_t>(),
                       result["train_seconds"].get<double>(),
                       valid.is_object() && valid["nll"].is_number()
                           ? fmt::format(", validation nll {:.2f}", valid["nll"].get<double>())
                           : "",
                       valid.is_object() && valid.value("collapsed", false) ? "; warning: posterior collapse" : "");
  }

  Json report(const Splits& splits) {
    Json runs = Json::array();
    for (auto& entry : candidates_) {
      for (Candidate& candidate : entry) {
        for (int64_t index = 0; index < seeds_; ++index) {
          const fs::path folder = task(candidate, index).folder;
          candidate.results.push_back(read_json(folder / kResultFile));
          candidate.results.back()["path"] = folder.string();
          runs.push_back(candidate.results.back());
        }
      }
    }
    const std::vector<Candidate> ranking = ranked(candidates_);
    const EncodedDataset& shown = splits.test ? *splits.test : splits.valid ? *splits.valid : splits.train;
    Json results{{"model", options_.text("model")},
                 {"data", options_.text("data")},
                 {"command", options_.text("command")},
                 {"lr_grid", Json::array()},
                 {"summary", summarize(ranking)},
                 {"runs", runs},
                 {"report", (folder_ / kReportFile).string()}};
    for (const std::string& rate : grid_) results["lr_grid"].push_back(std::stod(rate));
    if (shown.data().true_nll) results["true_nll"] = *shown.data().true_nll;

    Json page = results;
    for (const Candidate& candidate : ranking) {
      Json entry{{"inference", candidate.recipe.inference}, {"curves", Json::array()}, {"figures", Json::array()}};
      for (const Json& result : candidate.results) {
        const fs::path folder = result["path"].get<std::string>();
        entry["curves"].push_back(read_metrics(folder));
        if (entry["figures"].empty() && result["status"] == "ok")
          entry["figures"] = run_figures(Run::open(registry_, folder), shown);
      }
      page["entries"].push_back(entry);
    }
    write_file(folder_ / kReportFile, comparison_page(page));
    write_file(folder_ / "results.csv", comparison_table(results, TableFormat::Csv));
    write_file(folder_ / "results.md", comparison_table(results, TableFormat::Markdown));
    write_file(folder_ / "results.tex", comparison_table(results, TableFormat::Latex));
    write_json(folder_ / "results.json", results);
    return results;
  }

  const Registry& registry_;
  Options options_;
  Observer& observer_;
  Muted muted_;
  int64_t seeds_;
  Cluster cluster_ = Cluster::world();
  fs::path folder_;
  std::optional<Options> earlier_;  // the settings of the comparison that this one continues
  Options limits_;
  std::vector<std::string> grid_;
  std::vector<std::vector<Candidate>> candidates_;  // by entry, then by learning rate
  std::vector<Task> tasks_;
  int64_t threads_ = 1;
};

}  // namespace

Json compare(const Registry& registry, const Options& given, Observer& observer) {
  return Comparison(registry, given, observer).run();
}

}  // namespace lvzoo
