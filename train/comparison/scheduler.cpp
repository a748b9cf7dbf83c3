#include <lvzoo/train/comparison/scheduler.h>
#include <lvzoo/train/pipeline/training_run.h>

#include <fmt/format.h>

#include <mutex>
#include <thread>

namespace lvzoo {
namespace fs = std::filesystem;
namespace {

RunResult complete_one(const Scheduler& scheduler, const PlannedRun& run) {
  fs::create_directories(run.folder);
  const FolderLock lock(run.folder);
  Muted muted(scheduler.observer);  // several runs talking at once would be noise
  return TrainingRun(scheduler.registry, run.recipe, scheduler.data.splits_of(run.recipe, muted), scheduler.command,
                     muted)
      .complete(run.folder, Cluster())
      .value();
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

}  // namespace

void Scheduler::complete(const ComparisonPlan& plan) const {
  const std::vector<PlannedRun> runs = plan.runs();
  const int64_t threads_each = plan.threads;
  std::vector<PlannedRun> missing = runs;
  std::erase_if(missing, [](const PlannedRun& run) { return fs::exists(run.folder / kResultFile); });
  cluster.wait_for_all();  // every rank has made the same list before any run finishes
  const int64_t workers =
      plan.settings.jobs > 0 ? plan.settings.jobs : std::max<int64_t>(1, cluster.cores() / threads_each);
  observer.note(fmt::format("{} runs to do and {} kept, {} at a time with {} thread{} each", missing.size(),
                            runs.size() - missing.size(), workers * cluster.size(), threads_each,
                            threads_each == 1 ? "" : "s"));
  use_threads(threads_each);
  std::mutex turn;
  size_t next = cluster.rank();
  size_t finished = 0;
  std::exception_ptr error;
  observer.stage("training");
  observer.progress(0);
  const auto work = [&](int64_t worker) {
    cluster.choose_gpu(worker, workers);
    std::unique_lock lock(turn);
    while (next < missing.size() && !error) {
      const PlannedRun& mine = missing[std::exchange(next, next + cluster.size())];
      lock.unlock();
      try {
        const auto start = std::chrono::steady_clock::now();
        const RunResult result = complete_one(*this, mine);
        const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
        lock.lock();
        on_finished(taken.count());
        observer.note(progress_line(mine.label, result));
        observer.progress(static_cast<double>(finished += cluster.size()) / static_cast<double>(missing.size()));
      } catch (...) {
        if (!lock.owns_lock()) lock.lock();
        error = std::current_exception();
      }
    }
  };
  std::vector<std::jthread> pool;
  for (int64_t i = 0; i < std::min(workers, std::ssize(missing)); ++i) pool.emplace_back(work, i);
  pool.clear();
  if (error) std::rethrow_exception(error);
  cluster.wait_for_all();
}

}  // namespace lvzoo
