#include <lvzoo/train/comparison/tuning/rate_search.h>
#include <lvzoo/train/results/score.h>

#include <algorithm>
#include <limits>
#include <map>

namespace lvzoo {
namespace {

// Places on the ladder: 0 is a rate of 1, -1 is 0.3, and -2 is 0.1.
struct Rungs {
  int model, guide;

  Rungs operator+(Rungs step) const { return {model + step.model, guide + step.guide}; }
  auto operator<=>(const Rungs&) const = default;
  bool is_on_ladder() const { return std::min(model, guide) >= -14 && std::max(model, guide) <= 1; }
};

constexpr Rungs kUp{1, 1}, kDown{-1, -1};
constexpr int64_t kToTheEnd = std::numeric_limits<int64_t>::max();

int rung_of(double rate) { return static_cast<int>(std::lround(2 * std::log10(rate))); }

double rate_of(int rung) {
  const int decades = static_cast<int>(std::floor(rung / 2.0));
  return (rung == 2 * decades ? 1 : 3) / std::pow(10, -decades);
}

struct Trial {
  std::unique_ptr<Pilot> pilot;
  std::vector<double> best_so_far;  // after each row
  Pilot::Row last{.score = INFINITY, .budget_used = 0, .seconds = 0, .is_last = false};
  std::optional<double> final_score;

  int64_t rows() const { return std::ssize(best_so_far); }
  double best() const { return best_so_far.empty() ? INFINITY : best_so_far.back(); }
  bool finished() const { return last.is_last; }

  void advance() {
    last = pilot->advance();
    const bool diverged = last.is_last && last.score == INFINITY;
    best_so_far.push_back(diverged ? INFINITY : std::min(best(), last.score));
    if (!last.is_last) return;
    final_score = diverged ? INFINITY : pilot->final_score();
    pilot.reset();
  }

  bool beats(const Trial& other) const {
    return final_score && other.final_score ? *final_score < *other.final_score : best() < other.best();
  }

  // Learning curves flatten in log time, so this is too good to be likely.
  double best_hope(int64_t rows_of_leader) const {
    constexpr double kLongestChase = 4, kOptimism = 1.5;
    if (rows() < 2) return -INFINITY;
    const int64_t half = rows() / 2;
    const auto now = static_cast<double>(rows());
    const double horizon = std::min(now / last.budget_used, kLongestChase * std::max<double>(now, rows_of_leader));
    const double gain_in_a_doubling = (best_so_far[half - 1] - best()) / std::log2(now / static_cast<double>(half));
    return best() - kOptimism * gain_in_a_doubling * std::log2(horizon / now);
  }
};

class RateRace {
 public:
  RateRace(const Rates& usual, std::function<std::unique_ptr<Pilot>(const Rates&)> make_pilot)
      : make_pilot_(std::move(make_pilot)),
        usual_{rung_of(usual.lr), rung_of(usual.guide_lr.value_or(usual.lr))},
        leader_(usual_) {}

  void tune_together() {
    for (int64_t rows = 1; rows != kToTheEnd;) {
      train_leader(rows);
      if (leader().finished()) rows = kToTheEnd;
      // High rates reach a trivial model first, and once all the neighbours have, nothing leads back down.
      if (leader_ != usual_) challenge(usual_, leader().rows() / 3, rows);
      climb(kUp, rows);
      // A leader that diverges hands over to any neighbour, though a paused rate may have been better.
      for (const auto& [rungs, trial] : trials_) challenge(rungs, 0, rows);
      climb(kDown, rows);
      if (rows != kToTheEnd) rows *= 2;
    }
  }

  // At a high rate, noise ends a run early, and its best score is partly luck that other seeds will not have. So a
  // lower rate that kept improving for much longer, and came close, takes the lead.
  void discount_luck(double reals) {
    constexpr int64_t kRowsOfAShortRun = 100;
    constexpr double kShareForLuck = 0.01;
    const auto lower = trials_.find(leader_ + kDown);
    if (lower != trials_.end() && leader().last.budget_used < 1 && leader().rows() < kRowsOfAShortRun &&
        lower->second.rows() >= 2 * leader().rows() &&
        lower->second.best() - leader().best() < kShareForLuck * size_in_no_units(leader().best(), reals)) {
      leader_ = lower->first;
      train_leader(kToTheEnd);
      climb(kDown, kToTheEnd);
    }
    at_edge_ = !trials_.contains(leader_ + kUp) || !trials_.contains(leader_ + kDown);
  }

  // A noisy guide gradient is the commonest limit on a shared rate, so a higher rate for the model alone comes first.
  void tune_apart() {
    for (const Rungs step : {Rungs{1, 0}, Rungs{0, -1}, Rungs{0, 1}, Rungs{-1, 0}}) {
      if (rows_left() < leader().rows() / 2 || climb(step, kToTheEnd)) return;
    }
  }

  RateSearch record() const {
    RateSearch search{.chosen = rates_of(leader_), .at_edge = at_edge_};
    for (const auto& [rungs, trial] : trials_)
      search.trials.push_back({rates_of(rungs), trial.rows(), trial.last.seconds, trial.finished(), trial.best()});
    return search;
  }

 private:
  static Rates rates_of(Rungs rungs) {
    return {rate_of(rungs.model), rungs.guide == rungs.model ? std::nullopt : std::optional(rate_of(rungs.guide))};
  }

  Trial& trial_at(Rungs rungs) {
    const auto [place, is_new] = trials_.try_emplace(rungs);
    if (is_new) place->second.pilot = make_pilot_(rates_of(rungs));
    return place->second;
  }

  Trial& leader() { return trial_at(leader_); }

  void train_leader(int64_t rows) {
    while (leader().rows() < rows && !leader().finished()) leader().advance();
  }

  // The length of a run is unknown until the leader finishes, and one that diverged says nothing of it.
  int64_t rows_left() {
    if (!leader().finished() || leader().best() == INFINITY) return kToTheEnd;
    // Where patience ends runs, the pilot that wins tends to be a long one.
    int64_t left = (kRunsForASearch - (leader().last.budget_used < 1 ? 1 : 0)) * leader().rows();
    for (const auto& [rungs, trial] : trials_) left -= trial.rows();
    return left;
  }

  // Trains a rival for at most `most_rows`. If it overtakes, it leads, and is trained for `rows`.
  bool challenge(Rungs rungs, int64_t most_rows, int64_t rows) {
    if (!rungs.is_on_ladder() || (!trials_.contains(rungs) && rows_left() <= 0)) return false;
    Trial& rival = trial_at(rungs);
    const auto has_a_chance = [&] {
      // A curve may begin with a plateau.
      return 3 * rival.rows() < leader().rows() || !(rival.best_hope(leader().rows()) > leader().best());
    };
    while (!rival.finished() && rival.rows() < most_rows &&
           (rival.beats(leader()) || (rows_left() > 0 && has_a_chance())))
      rival.advance();
    const bool escapes_divergence = leader().best() == INFINITY && rungs < leader_;
    if (!rival.beats(leader()) && !escapes_divergence) return false;
    leader_ = rungs;
    train_leader(rows);
    return true;
  }

  // Returns whether the lead changed.
  bool climb(Rungs step, int64_t rows) {
    const Rungs before = leader_;
    while (challenge(leader_ + step, rows, rows)) {
    }
    return leader_ != before;
  }

  std::function<std::unique_ptr<Pilot>(const Rates&)> make_pilot_;
  Rungs usual_, leader_;
  std::map<Rungs, Trial> trials_;
  bool at_edge_ = false;
};

}  // namespace

RateSearch search_rates(const Rates& usual, bool tunes_guide, double reals,
                        const std::function<std::unique_ptr<Pilot>(const Rates&)>& make_pilot) {
  RateRace race(usual, make_pilot);
  race.tune_together();
  race.discount_luck(reals);
  if (tunes_guide) race.tune_apart();
  return race.record();
}

}  // namespace lvzoo
