// The commands, called in this process, which is much quicker than starting the program.
#pragma once

#include <lvzoo/train/commands/commands.h>

#include <mutex>

#include "tests/support/program.h"

namespace lvzoo::testing {

// Runs live in the scratch folder, under the names given here. `flags` is written as on the command line.
class Library : public Scratch, private Observer {
 public:
  Json train(const std::string& run, const std::string& flags);
  Json resume(const std::string& run, const std::string& flags = "");
  Json compare(const std::string& out, const std::string& flags);
  Json report(const std::string& out, const std::string& flags = "");
  Json eval(const std::string& run, const std::string& flags);
  Json audit(const std::string& run, const std::string& flags);
  Json sample(const std::string& run, const std::string& flags);
  std::vector<Json> infer(const std::string& run, const std::string& contents, const std::string& flags = "");
  std::vector<Json> predict(const std::string& run, const std::string& contents, const std::string& flags = "");
  void import(const std::string& run, const Json& tables);
  Json tables(const std::string& run) const;

  std::vector<Json> metrics(const std::string& run) const;
  std::string read(const std::string& name) const;
  const std::string& notes() const { return notes_; }
  // Those begun since the last call, a line each.
  std::string take_stages() { return std::exchange(stages_, ""); }
  // Training pauses after this many more steps.
  void pause_after(int64_t steps) { steps_left_ = steps; }

  Registry known = Registry::built_in();

 private:
  void note(const std::string& message) override;
  void stage(const std::string& activity) override;
  bool should_pause() override { return --steps_left_ == 0; }
  Options parse(const std::string& flags) const;

  std::mutex mutex_;
  std::string notes_, stages_;
  std::atomic<int64_t> steps_left_ = 0;
};

}  // namespace lvzoo::testing
