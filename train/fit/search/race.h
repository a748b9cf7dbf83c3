// The best of several starts of one model, by successive halving (Jamieson and Talwalkar 2016): all take a few passes,
// and the better half twice as many, until the leaders converge. A degenerate start ranks below every other.
#pragma once

#include <lvzoo/train/fit/search/start.h>

namespace lvzoo {

// Starts whose objectives are closer than this count as having found the same optimum.
constexpr double kCloseNats = 0.1;

class Race {
 public:
  // `may_continue` is asked before every pass.
  Race(Setup setup, SearchData& data, std::function<bool()> may_continue);

  // Adds starts until there are this many, and races them all, for at most so many passes.
  void run(int64_t starts, int64_t pass_limit = 512);

  const Start& leader() const { return starts_[ranking_.front()]; }
  const Setup& setup() const { return setup_; }
  int64_t starts() const { return std::ssize(starts_); }
  // Those that came close to the leader. Some that were dropped might have, too.
  int64_t starts_at_best() const;

 private:
  void rank();

  Setup setup_;
  SearchData* data_;
  std::function<bool()> may_continue_;
  std::vector<Start> starts_;
  std::vector<size_t> ranking_;
};

}  // namespace lvzoo
