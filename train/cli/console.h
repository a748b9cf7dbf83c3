#pragma once

#include <lvzoo/train/run/observer.h>

#include <chrono>
#include <mutex>
#include <thread>

namespace lvzoo {

// Reports on standard error: a line of status on a terminal, and plain lines elsewhere. A thread of its own says what
// is going on when nothing else does.
class Console : public Observer {
 public:
  // With `to_continue`, the work is training that ranks may share, and Ctrl-C or SIGTERM asks it to pause. If it has
  // not paused soon after, the process ends between two writes, with that advice.
  explicit Console(std::function<std::string()> to_continue = nullptr);
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() override;

  void note(const std::string& message) override;
  void progress(double done) override;
  void epoch(const EpochRecord& record) override;
  bool should_pause() override;
  void check_interrupt() override;
  void stage(const std::string& activity) override;

 private:
  using Clock = std::chrono::steady_clock;

  void watch(const std::stop_token& stop);
  std::string status() const;
  void write_line(const std::string& line);  // with the mutex held

  std::function<std::string()> to_continue_;
  bool silent_;  // every MPI rank but the first
  bool terminal_;
  std::mutex mutex_;
  std::string activity_ = "working", place_;
  std::optional<double> done_;
  double first_done_ = 0;
  Clock::time_point start_ = Clock::now(), last_line_ = start_, first_progress_;
  std::optional<Clock::time_point> last_row_;
  std::jthread watcher_;
};

}  // namespace lvzoo
