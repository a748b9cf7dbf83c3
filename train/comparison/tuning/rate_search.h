// The search for one entry's learning rates, on the ladder 0.001, 0.003, 0.01, ...
//
// The leading rate and its two neighbours train side by side, for ever longer. When a neighbour overtakes, it leads,
// and its outer neighbour joins. A rate pauses only while it could not catch up even by gaining more in each doubling
// of its time than it did in the last, so a slow starter is followed for as long as it has a chance. What is left of
// the allowance then goes on moving the model's rate and the guide's apart.
#pragma once

#include <lvzoo/train/results/rates.h>

#include <functional>
#include <memory>

namespace lvzoo {

// A run at some rates that can be trained a little at a time. Lower scores are better.
class Pilot {
 public:
  virtual ~Pilot() = default;

  struct Row {
    double score;        // infinite if the run diverged
    double budget_used;  // as a share
    double seconds;
    bool is_last;
  };
  // Trains up to the next validation.
  virtual Row advance() = 0;
  // A better estimate of the best row's score. It compares only with that of another pilot.
  virtual double final_score() = 0;
};

// The search trains for at most as long as this many runs at the rate that it chooses.
constexpr int64_t kRunsForASearch = 5;

// It starts from `usual`, and keeps their ratio unless it `tunes_guide`. `reals` is as in size_in_no_units.
RateSearch search_rates(const Rates& usual, bool tunes_guide, double reals,
                        const std::function<std::unique_ptr<Pilot>(const Rates&)>& make_pilot);

}  // namespace lvzoo
