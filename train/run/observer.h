#pragma once

#include <lvzoo/train/results/training.h>

#include <stdexcept>

namespace lvzoo {

// Where long work reports, and learns that it should stop. This one is silent. In a comparison, several threads call
// it at once.
class Observer {
 public:
  virtual ~Observer() = default;

  virtual void note(const std::string& /*message*/) {}
  // `done` is the share of the budget used, from 0 to 1.
  virtual void progress(double /*done*/) {}
  // A new row of metrics.jsonl.
  virtual void epoch(const EpochRecord& /*record*/) {}
  // Asked after every step. If so, training saves a checkpoint and throws Paused.
  virtual bool should_pause() { return false; }
  // Called often in work that has nothing to save, such as scoring. To end that work, throw Paused.
  virtual void check_interrupt() {}
  // What begins now, such as "scoring". `progress` is of that.
  virtual void stage(const std::string& /*activity*/) {}
};

// Passes on only the wish to stop.
class Muted : public Observer {
 public:
  explicit Muted(Observer& outer) : outer_(outer) {}
  bool should_pause() override { return outer_.should_pause(); }
  void check_interrupt() override { outer_.check_interrupt(); }

 private:
  Observer& outer_;
};

class Paused : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace lvzoo
