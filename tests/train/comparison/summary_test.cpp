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

// Student's quantile with two degrees of freedom has a closed form. An interval spends 3.5% among the pairs.
double quantile_for_three_seeds(int pairs) {
  const double error = 0.035 / pairs;
  return (1 - error) / std::sqrt(error * (1 - error / 2));
}

double standard_normal(Random& random) {
  const double radius = std::sqrt(-2 * std::log(1 - random.unit()));
  return radius * std::cos(2 * std::numbers::pi * random.unit());
}

struct Simulated {
  int entries = 9;
  std::optional<int64_t> seeds = 6;  // none for --seeds auto
  bool with_test = true;
  double chance_of_bad_optimum = 0;  // which costs 20
  double data_deviation = 0;         // of what an entry gains or loses on one example, on every seed
  double handicap = 0;               // of the last entry
  bool keeps_parts = true;
};

// Each run has its own quality, with deviation 1, which both splits see through examples of their own. Each seed shifts
// all the entries alike. Every table has fresh seeds and fresh examples.
class SimulatedComparisons {
 public:
  explicit SimulatedComparisons(const Simulated& setup)
      : setup_(setup), settings_{.seeds = setup.seeds, .max_seeds = 18, .margin = 0} {
    for (int i = 1; i <= setup.entries; ++i) entries_.push_back({made_up("nvil:samples=" + std::to_string(i), 0, {})});
  }

  std::vector<SummaryRow> next() {
    const Random table(random_.next());
    for (Entry& entry : entries_) {
      entry.front().results.clear();
      entry.front().seeds = settings_.seeds.value_or(next_look(0));
    }
    while (true) {
      for (size_t i = 0; i < entries_.size(); ++i) {
        while (std::ssize(entries_[i].front().results) < entries_[i].front().seeds) add_run(table, i);
      }
      const auto ranking = ranked(entries_);
      const ComparisonResult found = summarize(entries_, ranking, settings_);
      if (settings_.seeds || !ask_for_more_seeds(ranking, found, settings_.max_seeds)) return found.summary;
    }
  }

  double share_with_a_worse_row(int tables) {
    double share = 0;
    for (int table = 0; table < tables; ++table)
      share += std::ranges::count(next(), Verdict::Worse, &SummaryRow::verdict) > 0 ? 1.0 / tables : 0;
    return share;
  }

 private:
  void add_run(const Random& table, size_t entry) {
    std::vector<RunResult>& results = entries_[entry].front().results;
    Random of_seed = table.fork("seed", results.size());
    const double quality = 100 + standard_normal(of_seed) + standard_normal(random_) +
                           (random_.unit() < setup_.chance_of_bad_optimum ? 20 : 0) +
                           (entry + 1 == entries_.size() ? setup_.handicap : 0);
    results.push_back({.seed = std::ssize(results), .valid = score_on(table.fork("valid", entry), quality)});
    if (setup_.with_test) results.back().test = score_on(table.fork("test", entry), quality);
  }

  Score score_on(Random examples, double quality) {
    Score score{.examples = 20, .nll = 0};
    for (int64_t i = 0; i < score.examples; ++i) {
      const double nll = quality + setup_.data_deviation * standard_normal(examples) + standard_normal(random_);
      score.nll += nll / static_cast<double>(score.examples);
      if (setup_.keeps_parts) score.parts.nll.push_back(static_cast<float>(nll));
    }
    return score;
  }

  Simulated setup_;
  CompareSettings settings_;
  std::vector<Entry> entries_;
  Random random_{1};
};

}  // namespace

TEST_CASE("among equal strategies, at most 5% of tables call any of them worse") {
  // Each size of table has the fewest seeds that give it verdicts, where luck is likeliest, or has --seeds auto.
  const auto [entries, seeds] = GENERATE(table<int, int64_t>({{2, 3}, {3, 5}, {4, 4}, {7, 5}, {5, 0}}));
  const auto [bad_optimum, data_deviation] = GENERATE(table<double, double>({{0, 0}, {0, 6}, {0.5, 0}, {0.2, 6}}));
  const bool with_test = entries != 3;
  const double share = SimulatedComparisons({entries, seeds > 0 ? std::optional(seeds) : std::nullopt, with_test,
                                             bad_optimum, data_deviation})
                           .share_with_a_worse_row(seeds > 0 ? 6000 / entries : 400);
  CAPTURE(entries, seeds, bad_optimum, data_deviation, with_test);
  CHECK(share <= 0.05);
}

TEST_CASE("an interval over the seeds alone takes the luck of the scored examples for a difference") {
  CHECK(SimulatedComparisons({.data_deviation = 6, .keeps_parts = false}).share_with_a_worse_row(200) > 0.2);
}

TEST_CASE("the noise of the data is estimated without that of the seeds") {
  Random random(2);
  double mean = 0;
  constexpr int kRepeats = 2000;
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    std::vector<std::vector<double>> differences(4);
    for (int part = 0; part < 50; ++part) {
      const double own = 2 * standard_normal(random);
      for (size_t seed = 0; seed < 4; ++seed)
        differences[seed].push_back(own + 7.0 * static_cast<double>(seed) + 3 * standard_normal(random));
    }
    mean += data_noise(differences).variance / kRepeats;
  }
  CHECK_THAT(mean, WithinAbs(4.0 / 50, 0.002));
}

TEST_CASE("a row that no number of seeds would settle asks for data") {
  // The mean is 0.5, and the 100 examples alone give it a half-width of 1.
  const Judgement found =
      judge({.values = {0.49, 0.5, 0.51, 0.5, 0.5}, .seeds_tried = 5, .data = {0.2189, 100}}, {0.1});
  CHECK(found.verdict == Verdict::Unresolved);
  CHECK_THAT(found.from_data, WithinAbs(1, 1e-3));
  CHECK_FALSE(found.seeds_needed);
  CHECK(found.times_the_data_needed == 16);
  CHECK_FALSE(
      judge({.values = {-50, 51, -50, 51, 0.5}, .seeds_tried = 5, .data = {1e-4, 100}}, {0.1}).times_the_data_needed);
}

TEST_CASE("automatic seeds find a strategy that is truly worse, and stop running it") {
  SimulatedComparisons simulation({.seeds = std::nullopt, .handicap = 4});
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

TEST_CASE("only a reference that was fixed before training narrows the correction") {
  const auto width = [](bool is_fixed) {
    return summary_of({{made_up("rws", 1, {20, 20, 20})},
                       {made_up("nvil", 2, {21, 21.1, 20.9})},
                       {made_up("rloo", 3, {22, 23, 24})}},
                      {.seeds = 3, .reference = "rws", .reference_is_fixed = is_fixed})
        .summary[1]
        .verdict_ci;
  };
  CHECK_THAT(width(true), WithinAbs(quantile_for_three_seeds(2) * 0.1 / std::sqrt(3), 1e-4));
  CHECK_THAT(width(false), WithinAbs(quantile_for_three_seeds(3) * 0.1 / std::sqrt(3), 1e-4));
}

TEST_CASE("rates and ranks are chosen on validation data, and differences are paired") {
  const auto summary = summary_of({{made_up("nvil", 3, {10, 19, 32})},
                                   {made_up("rws:lr=0.1", 2.5, {1, 1, 1}), made_up("rws:lr=0.2", 2, {10, 20, 30})},
                                   {made_up("vimco", 4, {11, 21.1, 30.9})}})
                           .summary;
  CHECK(summary[0].lr == 0.2);
  CHECK_THAT(summary[0].nll_ci95, WithinAbs(4.3027 * 10 / std::sqrt(3), 1e-3));
  CHECK_THAT(summary[2].difference, WithinAbs(1, 1e-9));
  // Five pairs of candidates could have been compared.
  CHECK_THAT(summary[2].verdict_ci, WithinAbs(quantile_for_three_seeds(5) * 0.1 / std::sqrt(3), 1e-4));
}

TEST_CASE("each verdict needs its own evidence") {
  const auto second = [](const std::vector<double>& tests) {
    return summary_of({{made_up("rws", 1, {20, 20, 20})}, {made_up("nvil", 2, tests)}}).summary[1];
  };
  CHECK(second({21, 21.1, 20.9}).verdict == Verdict::Worse);
  CHECK(second({19, 19.1, 18.9}).verdict == Verdict::Better);
  CHECK(second({20.05, 20.06, 20.04}).verdict == Verdict::Equivalent);
  CHECK(second({20.08, 20.10, 20.06}).verdict == Verdict::Unresolved);  // surely above 0, but perhaps inside the margin
  // A mean of 1 with a deviation of 1 first excludes 0 at 8 seeds: 2.61 / sqrt(8) < 1 < 2.71 / sqrt(7).
  CHECK(second({20, 21, 22}).seeds_needed == 8);
  CHECK(second({30, 30}).seeds_needed == 3);  // two seeds may both be unlucky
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
  CHECK_THAT(second(off_by(0.1), off_by(std::nullopt)).no_verdict.value(), ContainsSubstring("unknown error"));
}

TEST_CASE("an entry with failed seeds ranks below those that finished, and cannot win by its survivors") {
  const auto summary = summary_of({{made_up("gumbel", 1, {10, NAN, NAN, NAN})},
                                   {made_up("rloo", 1.5, {10, 10.01, 10, NAN})},
                                   {made_up("rws", 2, {20, 20, 20, 20})},
                                   {made_up("nvil", 3, {25, 25.1, 24.9, 25})}})
                           .summary;
  CHECK(summary[0].inference == "rws");
  CHECK(summary[1].verdict == Verdict::Worse);
  CHECK_FALSE(summary[2].verdict);
  CHECK_THAT(summary[3].no_verdict.value(), ContainsSubstring("failed"));
}

TEST_CASE("a rate that won its search by luck gives no verdict that the runner-up could change") {
  // The chosen rate scored 9 in the search, and then 10 on each seed. The row is 0.5 behind.
  const auto row_with_runner_up = [](double runner_up) {
    Candidate tuned = made_up("nvil", 10, {10.5, 10.51, 10.49});
    for (RunResult& result : tuned.results) result.best_validation = 10;
    tuned.search = {.chosen = {0.1}, .trials = {{.rates = {0.1}, .score = 9}, {.rates = {0.03}, .score = runner_up}}};
    return summary_of({{made_up("rws", 9, {10, 10, 10})}, {tuned}}).summary[1];
  };
  CHECK(row_with_runner_up(10.2).verdict == Verdict::Worse);
  CHECK(row_with_runner_up(9.9).verdict == Verdict::Worse);
  const SummaryRow doubtful = row_with_runner_up(9.4);
  CHECK_FALSE(doubtful.verdict);
  CHECK_THAT(doubtful.no_verdict.value(), ContainsSubstring("nvil might gain 0.6 nats at a rate of 0.03"));
}
