#pragma once

#include <lvzoo/models/model.h>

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
  virtual void epoch(const Json& /*row*/) {}
  // Asked after every step. If so, training saves a checkpoint and throws Paused.
  virtual bool should_pause() { return false; }
};

class Paused : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace lvzoo
