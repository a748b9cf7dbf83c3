#include <lvzoo/train/cli/console.h>
#include <lvzoo/train/cli/printing.h>
#include <lvzoo/train/cli/terminal.h>
#include <lvzoo/train/fit/mpi/cluster.h>
#include <lvzoo/train/results/serialization.h>
#include <lvzoo/train/store/files.h>

#include <fmt/format.h>
#include <unistd.h>

#include <condition_variable>
#include <csignal>

namespace lvzoo {
namespace {

using namespace std::chrono_literals;

constexpr auto kLongestSilence = 8s;
constexpr auto kTimeToPause = 1200ms;

std::atomic<bool> interrupted = false;

std::string clock_text(std::chrono::duration<double> time) {
  const auto seconds = std::llround(std::min(time.count(), 1e9));
  return seconds < 3600 ? fmt::format("{}:{:02}", seconds / 60, seconds % 60)
                        : fmt::format("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

}  // namespace

Console::Console(std::function<std::string()> to_continue)
    : to_continue_(std::move(to_continue)),
      silent_(to_continue_ && !Cluster::world().leads()),
      terminal_(isatty(STDERR_FILENO) != 0) {
  if (to_continue_) {
    struct sigaction action{};
    action.sa_handler = [](int) { interrupted = true; };
    action.sa_flags = SA_RESETHAND | SA_RESTART;
    sigaction(SIGINT, &action, nullptr);
    sigaction(SIGTERM, &action, nullptr);
  }
  if (!silent_) watcher_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

Console::~Console() {
  watcher_ = {};
  show_status("");
}

void Console::watch(const std::stop_token& stop) {
  std::condition_variable_any alarm;
  std::unique_lock lock(mutex_);
  std::optional<Clock::time_point> deadline;
  while (!alarm.wait_for(lock, stop, 100ms, [&] { return stop.stop_requested(); })) {
    const auto now = Clock::now();
    if (to_continue_ && interrupted) {
      deadline = std::max(deadline.value_or(now + kTimeToPause), writes_in_progress() > 0 ? now + 300ms : now);
      if (writes_in_progress() == 0 && now >= *deadline) {
        write_line(fmt::format("lvzoo: stopped while {}. To continue: {}", activity_, to_continue_()));
        std::_Exit(1);
      }
    }
    if (!terminal_) {
      if (now - last_line_ > kLongestSilence) write_line(status());
    } else if (now - last_line_ > (done_ ? 100ms : 1000ms)) {
      show_status(status());
    }
  }
}

std::string Console::status() const {
  const auto now = Clock::now();
  std::string text = fmt::format("{} {}", clock_text(now - start_), activity_);
  if (done_) text += fmt::format(" {:.0f}%", 100 * *done_);
  if (done_ > first_done_)
    text +=
        fmt::format(", about {} left", clock_text((now - first_progress_) * ((1 - *done_) / (*done_ - first_done_))));
  return place_.empty() ? text : text + "  " + place_;
}

void Console::write_line(const std::string& line) {
  print_note(line);
  last_line_ = Clock::now();
}

void Console::note(const std::string& message) {
  const std::scoped_lock lock(mutex_);
  if (!silent_) write_line(message);
}

void Console::stage(const std::string& activity) {
  const std::scoped_lock lock(mutex_);
  activity_ = activity;
  done_.reset();
  place_.clear();
}

void Console::progress(double done) {
  const std::scoped_lock lock(mutex_);
  if (!done_) std::tie(first_progress_, first_done_) = std::pair(Clock::now(), done);
  done_ = std::min(done, 1.0);
}

void Console::epoch(const EpochRecord& record) {
  const std::string line = place_text(record, /*with_objective=*/!terminal_);
  const std::scoped_lock lock(mutex_);
  if (terminal_) {
    place_ = line;
  } else if (const auto now = Clock::now(); !silent_ && (!last_row_ || now - *last_row_ > 1s + (now - start_) / 20)) {
    // Hundreds of quick passes must not fill a log; metrics.jsonl has them all.
    last_row_ = now;
    write_line(line);
  }
}

bool Console::should_pause() { return interrupted; }

void Console::check_interrupt() {
  if (interrupted) throw Paused("stopped while scoring; the checkpoint is saved");
}

}  // namespace lvzoo
