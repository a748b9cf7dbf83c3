// Ranks and verdicts, on results that are made up so that the truth is known.
#include <lvzoo/train/comparison/statistics/summary.h>
#include <lvzoo/train/comparison/statistics/verdict.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <numbers>

#include "tests/support/tiny.h"

using namespace lvzoo;
using namespace lvzoo::testing;
using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::WithinAbs;

namespace {

// A test score that is NaN stands for a failed run.
Candidate made_up(const std::string& entry, double valid, const std::vector<double>& tests, const Score& like = {}) {
  Candidate made{resolve(registry(), "sbn", entry, {})};
  for (const double test : tests) {
    Score score = like;
    score.nll = test;
    made.results.push_back(std::isnan(test) ? RunResult{.ok = false}
                                            : RunResult{.valid = Score{.nll = valid}, .test = score});
    made.results.back().seed = std::ssize(made.results);
  }
  return made;
}

ComparisonResult summary_of(std::vector<Entry> entries, const CompareSettings& settings = {.seeds = 3, .margin = 0.1}) {
  return summarize(entries, ranked(entries), settings);
}

double standard_normal(Random& random) {
  const double radius = std::sqrt(-2 * std::log(1 - random.unit()));
  return radius * std::cos(2 * std::numbers::pi * random.unit());
}

// Nine entries, of which the last is truly worse by `handicap`. Each run has its own quality, with deviation 1, which
// both splits see through noise of their own; each seed shifts all the entries alike.
class SimulatedComparisons {
 public:
  SimulatedComparisons(bool automatic, bool with_test, double handicap)
      : settings_{.seeds = automatic ? std::nullopt : std::optional(3), .max_seeds = 18, .margin = 0},
        with_test_(with_test),
        handicap_(handicap) {
    for (int i = 1; i <= 9; ++i) entries_.push_back({made_up("nvil:samples=" + std::to_string(i), 0, {})});
  }

  std::vector<SummaryRow> next() {
    const Random seeds(random_.next());
    for (Entry& entry : entries_) {
      entry.front().results.clear();
      entry.front().seeds = settings_.seeds.value_or(next_look(0));
    }
    while (true) {
      for (Entry& entry : entries_) {
        std::vector<RunResult>& results = entry.front().results;
        while (std::ssize(results) < entry.front().seeds) {
          Random of_seed = seeds.fork("seed", results.size());
          const double quality =
              100 + standard_normal(of_seed) + standard_normal(random_) + (&entry == &entries_.back() ? handicap_ : 0);
          results.push_back(
              {.seed = std::ssize(results), .valid = Score{.nll = quality + 0.3 * standard_normal(random_)}});
          if (with_test_) results.back().test = Score{.nll = quality + 0.3 * standard_normal(random_)};
        }
      }
      const auto ranking = ranked(entries_);
      const ComparisonResult found = summarize(entries_, ranking, settings_);
      if (settings_.seeds || !ask_for_more_seeds(ranking, found, settings_.max_seeds)) return found.summary;
    }
  }

 private:
  CompareSettings settings_;
  bool with_test_;
  double handicap_;
  std::vector<Entry> entries_;
  Random random_{1};
};

}  // namespace

TEST_CASE("among nine identical strategies, at most 5% of tables call any of them worse") {
  constexpr int kTables = 2000;
  const bool automatic = GENERATE(false, true);
  const bool with_test = GENERATE(false, true);
  SimulatedComparisons simulation(automatic, with_test, 0);
  double called_worse = 0;
  double called_worse_uncorrected = 0;
  for (int table = 0; table < kTables; ++table) {
    const std::vector<SummaryRow> rows = simulation.next();
    called_worse += std::ranges::count(rows, Verdict::Worse, &SummaryRow::verdict) > 0 ? 1.0 / kTables : 0;
    called_worse_uncorrected += std::ranges::count(rows, false, &SummaryRow::tied_with_best) > 0 ? 1.0 / kTables : 0;
  }
  CAPTURE(automatic, with_test);
  CAPTURE(called_worse, called_worse_uncorrected);
  CHECK(called_worse <= 0.05);
  CHECK(called_worse_uncorrected > 0.2);
}

TEST_CASE("automatic seeds find a strategy that is truly worse, and stop running it") {
  SimulatedComparisons simulation(/*automatic=*/true, /*with_test=*/true, 4);
  int found = 0;
  int64_t seeds = 0;
  for (int table = 0; table < 100; ++table) {
    const SummaryRow last = simulation.next().back();
    found += last.inference == "nvil:samples=9" && last.verdict == Verdict::Worse ? 1 : 0;
    seeds += last.seeds;
  }
  CHECK(found >= 98);
  CHECK(seeds < 100 * 12);
}

TEST_CASE("rates and ranks are chosen on validation data, and differences are paired") {
  const auto summary = summary_of({{made_up("nvil", 3, {10, 19, 32})},
                                   {made_up("rws:lr=0.1", 2.5, {1, 1, 1}), made_up("rws:lr=0.2", 2, {10, 20, 30})},
                                   {made_up("vimco", 4, {11, 21.1, 30.9})}})
                           .summary;
  CHECK(summary[0].lr == 0.2);
  CHECK_THAT(summary[0].nll_ci95, WithinAbs(4.3027 * 10 / std::sqrt(3), 1e-3));
  CHECK(summary[1].tied_with_best == true);
  CHECK(summary[2].tied_with_best == false);
  // Five pairs of candidates could have been compared, so the interval is Student's at 99%.
  CHECK_THAT(summary[2].verdict_ci, WithinAbs(9.9248 * 0.1 / std::sqrt(3), 1e-4));
}

TEST_CASE("each verdict needs its own evidence") {
  const auto second = [](const std::vector<double>& tests) {
    return summary_of({{made_up("rws", 1, {20, 20, 20})}, {made_up("nvil", 2, tests)}}).summary[1];
  };
  CHECK(second({21, 21.1, 20.9}).verdict == Verdict::Worse);
  CHECK(second({19, 19.1, 18.9}).verdict == Verdict::Better);
  CHECK(second({20.05, 20.06, 20.04}).verdict == Verdict::Equivalent);
  CHECK(second({20.08, 20.10, 20.06}).verdict == Verdict::Unresolved);  // surely above 0, but perhaps inside the margin
  // A mean of 1 with a deviation of 1 first excludes 0 at 7 seeds: 2.447 / sqrt(7) < 1 < 2.571 / sqrt(6).
  CHECK(second({20, 21, 22}).seeds_needed == 7);
  CHECK_FALSE(second({21}).verdict);
  CHECK(summary_of({{made_up("rws", 1, {19.3})}}, {.seeds = 1}).margin == 0.097);
}

TEST_CASE("no verdict is given where the scores' own error could change it") {
  const auto second = [](const Score& best, const Score& other) {
    return summary_of({{made_up("rws", 1, {20, 20, 20}, best)}, {made_up("nvil", 2, {21, 21.1, 20.9}, other)}})
        .summary[1];
  };
  const auto off_by = [](std::optional<double> error) {
    return Score{.nll_kind = NllKind::Importance, .nll_error = error};
  };
  CHECK(second(off_by(0.1), off_by(0.1)).verdict == Verdict::Worse);
  CHECK(second(off_by(5), off_by(0.1)).verdict == Verdict::Worse);  // the best can only be better still
  CHECK_FALSE(second(off_by(0.1), off_by(0.9)).verdict);
  CHECK(second(off_by(0.1), off_by(0.8)).seeds_needed == 4);  // a narrower interval would leave room for this error
  CHECK_THAT(second(off_by(0.1), off_by(0.9)).no_verdict.value(), ContainsSubstring("0.9 nats"));
  CHECK_THAT(second(off_by(0.1), off_by(std::nullopt)).no_verdict.value(), ContainsSubstring("older"));
}

TEST_CASE("an entry with failed seeds ranks below those that finished, and cannot win by its survivors") {
  const auto summary = summary_of({{made_up("gumbel", 1, {10, NAN, NAN})},
                                   {made_up("rloo", 1.5, {10, 10.01, NAN})},
                                   {made_up("rws", 2, {20, 20, 20})},
                                   {made_up("nvil", 3, {25, 25.1, 24.9})}})
                           .summary;
  CHECK(summary[0].inference == "rws");
  CHECK(summary[1].verdict == Verdict::Worse);
  CHECK_FALSE(summary[2].verdict);
  CHECK_THAT(summary[3].no_verdict.value(), ContainsSubstring("failed"));
}
