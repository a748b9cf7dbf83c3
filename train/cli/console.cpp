#include <lvzoo/train/cli/console.h>
#include <lvzoo/train/cli/printing.h>
#include <lvzoo/train/loop/cluster.h>
#include <lvzoo/train/results/serialization.h>

#include <fmt/format.h>
#include <indicators/progress_bar.hpp>
#include <unistd.h>

#include <csignal>

namespace lvzoo {
namespace {

constexpr size_t kTicks = 500;
constexpr const char* kClearLine = "\r\033[K";

std::atomic<bool> interrupted = false;

}  // namespace

Console::Console(bool pausable) : silent_(!Cluster::world().leads()) {
  if (pausable) {
    struct sigaction action{};
    action.sa_handler = [](int) { interrupted = true; };
    action.sa_flags = SA_RESETHAND | SA_RESTART;
    sigaction(SIGINT, &action, nullptr);
    sigaction(SIGTERM, &action, nullptr);
  }
  if (silent_ || isatty(STDERR_FILENO) == 0) return;
  namespace option = indicators::option;
  bar_ = std::make_unique<indicators::ProgressBar>(option::BarWidth{20}, option::MaxProgress{kTicks + 1},
                                                   option::ShowPercentage{true}, option::ShowRemainingTime{true},
                                                   option::Stream{std::cerr});
}

Console::~Console() {
  if (shown_ > 0) std::cerr << kClearLine;
}

void Console::note(const std::string& message) {
  const std::scoped_lock lock(mutex_);
  if (!silent_) std::cerr << (shown_ > 0 ? kClearLine : "") << message << '\n';
}

void Console::progress(double done) {
  const std::scoped_lock lock(mutex_);
  const size_t ticks = std::clamp<size_t>(std::llround(done * kTicks), 1, kTicks);
  if (bar_ && std::exchange(shown_, ticks) != ticks) bar_->set_progress(ticks);
}

void Console::epoch(const Json& row) {
  const std::string line = place_text(deserialized<EpochRecord>(row), /*with_objective=*/!bar_);
  if (bar_) {
    bar_->set_option(indicators::option::PostfixText{line});
  } else {
    note(line);
  }
}

bool Console::should_pause() { return interrupted; }

void Console::check_interrupt() {
  if (interrupted) throw Paused("stopped while scoring; the checkpoint is saved");
}

}  // namespace lvzoo
