// tuning.json: the search for an entry's learning rates.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace lvzoo {

struct Rates {
  double lr = 0;
  std::optional<double> guide_lr;  // where it differs

  bool operator==(const Rates&) const = default;
};

// None is for a closed-form strategy, which has no rate.
enum class RateChoice { None, Fixed, Grid, Search };

struct RateTrial {
  Rates rates;
  int64_t validations = 0;  // the length of its run
  double seconds = 0;       // of training
  bool finished = false;
  double score = NAN;  // the best of its validations
};

struct RateSearch {
  Rates chosen;
  bool at_edge = false;  // whether a neighbour of the chosen rate was never tried
  std::vector<RateTrial> trials;
  std::string options_digest;  // of the entry's other options
};

}  // namespace lvzoo
