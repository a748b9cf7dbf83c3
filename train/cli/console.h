#pragma once

#include <lvzoo/train/run/observer.h>

#include <mutex>

namespace indicators {
class ProgressBar;
}

namespace lvzoo {

// Reports on standard error: a progress bar with the time left on a terminal, and plain lines elsewhere.
class Console : public Observer {
 public:
  // If `pausable`, the first Ctrl-C or SIGTERM asks for a pause, and only a second ends the process.
  explicit Console(bool pausable = false);
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() override;

  void note(const std::string& message) override;
  void progress(double done) override;
  void epoch(const Json& row) override;
  bool should_pause() override;
  void check_interrupt() override;

 private:
  std::mutex mutex_;
  bool silent_;  // every MPI rank but the first
  std::unique_ptr<indicators::ProgressBar> bar_;
  size_t shown_ = 0;
};

}  // namespace lvzoo
