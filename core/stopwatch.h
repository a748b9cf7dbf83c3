#pragma once

#include <chrono>

namespace lvzoo {

// The time that a run has taken in all: since this was made, and before it was resumed, up to the last checkpoint.
struct Stopwatch {
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  double earlier_seconds = 0;

  double seconds() const {
    return earlier_seconds + std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
};

}  // namespace lvzoo
