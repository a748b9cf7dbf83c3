// The command line, as a user or a script meets it.
#pragma once

#include <lvzoo/models/model.h>

#include <sys/types.h>

#include "tests/train/data/scratch.h"

namespace lvzoo::testing {

struct Outcome {
  int status;
  std::string out;
  std::string err;
  int64_t peak_kilobytes;

  // These fail the test unless the status is 0.
  Json json() const;
  std::vector<Json> lines() const;
};

// A scratch folder in which to run shell lines, with `lvzoo` on the PATH.
class Shell : public Scratch {
 public:
  Outcome run(const std::string& line) const;
  // Returns at once; `wait` gives the outcome. A line that begins with exec receives the signals sent to it.
  pid_t start(const std::string& line) const;
  Outcome wait(pid_t process) const;
  // Returns when the file exists, or fails the test after a minute.
  void await(const std::string& name) const;
  std::string read(const std::string& name) const;
};

// The HMM whose likelihoods are known by hand: two states over the symbols 0 and 1, with no end symbol.
Json known_hmm();

}  // namespace lvzoo::testing
