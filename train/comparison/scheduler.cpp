#include <lvzoo/train/comparison/scheduler.h>
#include <lvzoo/train/comparison/tuning/tuning.h>
#include <lvzoo/train/fit/training_run.h>

#include <fmt/format.h>

#include <mutex>
#include <ranges>
#include <set>
#include <thread>

namespace lvzoo {
namespace fs = std::filesystem;
namespace {

RunResult complete_one(const Scheduler& scheduler, const PlannedRun& run) {
  fs::create_directories(run.folder);
  const FolderLock lock(run.folder);
  Muted muted(scheduler.observer);  // several runs talking at once would be noise
  return TrainingRun(scheduler.registry, run.setup, scheduler.data.splits_of(run.setup, muted), scheduler.command,
                     muted)
      .complete(run.folder, Cluster())
      .result;
}

std::string progress_line(const std::string& label, const RunResult& result) {
  const std::string name = fmt::format("{}, seed {}", label, result.seed);
  if (!result.ok) return fmt::format("{}: failed: {}", name, result.stopped);
  std::string line = fmt::format(
      "{}: {} in {:.1f} s", name,
      result.stopped == "steps" ? fmt::format("{} steps", result.steps) : fmt::format("{} epochs", result.epochs),
      result.train_seconds);
  if (result.valid && std::isfinite(result.valid->nll))
    line += fmt::format(", validation nll {:.2f}", result.valid->nll);
  if (result.warns_of(WarningKind::Collapse)) line += "; warning: posterior collapse";
  if (result.warns_of(WarningKind::WorseThanBaseline)) line += "; warning: worse than a trivial model";
  if (result.warns_of(WarningKind::UnreliableScore)) line += "; warning: unreliable score";
  return line;
}

std::string search_line(const std::string& label, const RateSearch& search) {
  const Rates& rates = search.chosen;
  return fmt::format("{}: lr {}{}, the best of {} tried", label, rates.lr,
                     rates.guide_lr ? fmt::format(" and guide-lr {}", *rates.guide_lr) : "", search.trials.size());
}

// Training it again, as a run with no checkpoint would need, could give other weights.
bool is_finished(const PlannedRun& run) {
  if (!fs::exists(run.folder / kResultFile)) return false;
  if (!run.setup.options.flag("always-anneal") || !fs::exists(run.folder / kCheckpointFile)) return true;
  return !read_result(run.folder).has_score_of(NllKind::Importance);
}

int64_t workers_for(const ComparisonPlan& plan, const Cluster& cluster) {
  return plan.settings.jobs > 0 ? plan.settings.jobs : std::max<int64_t>(1, cluster.cores() / plan.threads);
}

// Shares out `count` tasks. Each returns a line to show, after which `on_finished` gets its seconds.
void in_parallel(const Scheduler& scheduler, const ComparisonPlan& plan, size_t count,
                 const std::function<std::string(size_t)>& task, const std::function<void(double)>& on_finished) {
  const Cluster& cluster = scheduler.cluster;
  cluster.wait_for_all();  // every rank has made the same list before any task finishes
  const int64_t workers = workers_for(plan, cluster);
  use_threads(plan.threads);
  std::mutex turn;
  size_t next = cluster.rank();
  size_t finished = 0;
  std::exception_ptr error;
  scheduler.observer.progress(0);
  const auto work = [&](int64_t worker) {
    cluster.choose_gpu(worker, workers);
    std::unique_lock lock(turn);
    while (next < count && !error) {
      const size_t mine = std::exchange(next, next + cluster.size());
      lock.unlock();
      try {
        const Stopwatch stopwatch;
        const std::string line = task(mine);
        const double seconds = stopwatch.seconds();
        lock.lock();
        on_finished(seconds);
        scheduler.observer.note(line);
        scheduler.observer.progress(static_cast<double>(finished += cluster.size()) / static_cast<double>(count));
      } catch (...) {
        if (!lock.owns_lock()) lock.lock();
        error = std::current_exception();
      }
    }
  };
  std::vector<std::jthread> pool;
  for (int64_t i = 0; i < std::min(workers, static_cast<int64_t>(count)); ++i) pool.emplace_back(work, i);
  pool.clear();
  if (error) std::rethrow_exception(error);
  cluster.wait_for_all();
}

}  // namespace

void Scheduler::search_rates(ComparisonPlan& plan) const {
  std::vector<const Candidate*> waiting;
  std::set<std::string> folders;  // entries that differ in their names alone share their search
  for (const Candidate& row : plan.entries | std::views::join) {
    if (row.awaits_rates() && folders.insert(row.folder_name()).second) waiting.push_back(&row);
  }
  if (waiting.empty()) return;
  observer.note("searching for each entry's learning rates, on a seed of its own; --lr fixes them instead");
  observer.stage("searching for rates");
  const auto search = [&](size_t index) {
    const Candidate& row = *waiting[index];
    Muted muted(observer);
    try {
      return search_line(row.full_label(), tune(registry, plan, row, data.splits_of(row.setup, muted), muted));
    } catch (const Paused&) {
      throw Paused("stopped while searching for rates; the searches that finished are kept");
    }
  };
  in_parallel(*this, plan, waiting.size(), search, [](double) {});
  adopt_rates(plan);
}

void Scheduler::complete(const ComparisonPlan& plan) const {
  const std::vector<PlannedRun> runs = plan.runs();
  std::vector<PlannedRun> missing = runs;
  std::erase_if(missing, is_finished);
  observer.note(fmt::format("{} runs to do and {} kept, {} at a time with {} thread{} each", missing.size(),
                            runs.size() - missing.size(), workers_for(plan, cluster) * cluster.size(), plan.threads,
                            plan.threads == 1 ? "" : "s"));
  observer.stage("training and scoring");
  const auto train = [&](size_t index) {
    return progress_line(missing[index].label, complete_one(*this, missing[index]));
  };
  in_parallel(*this, plan, missing.size(), train, on_finished);
}

}  // namespace lvzoo
