// The search for rates, on made-up learning curves whose best rates are known.
#include <lvzoo/train/comparison/tuning/rate_search.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <algorithm>

using namespace lvzoo;

namespace {

using MadeUpCurve = std::function<double(const Rates&, double row)>;

class MadeUpPilot : public Pilot {
 public:
  MadeUpPilot(MadeUpCurve curve, const Rates& rates, int64_t budget)
      : curve_(std::move(curve)), rates_(rates), budget_(budget) {}

  Row advance() override {
    const double score = curve_(rates_, static_cast<double>(++row_));
    best_ = std::min(best_, score);
    return {score, static_cast<double>(row_) / static_cast<double>(budget_), 0, row_ == budget_ || std::isinf(score)};
  }
  double final_score() override { return best_; }

 private:
  MadeUpCurve curve_;
  Rates rates_;
  int64_t budget_, row_ = 0;
  double best_ = INFINITY;
};

RateSearch search(const MadeUpCurve& curve, double usual, bool tunes_guide, int64_t budget = 100) {
  const RateSearch found = search_rates(
      {usual}, tunes_guide, 0, [&](const Rates& rates) { return std::make_unique<MadeUpPilot>(curve, rates, budget); });
  int64_t rows = 0;
  for (const RateTrial& trial : found.trials) rows += trial.validations;
  CHECK(rows <= kRunsForASearch * budget);
  return found;
}

// A higher rate starts sooner, and ends at a higher floor. Over 100 rows, the best on the ladder is 0.01.
double trading_speed_for_noise(const Rates& rates, double row) {
  return 20 + 10 / (1 + 10 * rates.lr * row) + 100 * rates.lr;
}

}  // namespace

TEST_CASE("the search widens to the best rate from either side, though higher rates start sooner") {
  const double usual = GENERATE(1e-5, 0.001, 0.01, 0.05, 1.0);
  CAPTURE(usual);
  const RateSearch found = search(trading_speed_for_noise, usual, /*tunes_guide=*/false);
  CHECK(found.chosen == Rates{0.01});
  CHECK_FALSE(found.at_edge);
}

TEST_CASE("the best rate depends on the budget") {
  CHECK(search(trading_speed_for_noise, 0.003, false, 10).chosen == Rates{0.03});
  CHECK(search(trading_speed_for_noise, 0.003, false, 1000).chosen == Rates{0.003});
}

TEST_CASE("the search leaves rates that diverge, late or at once") {
  const double fatal_row = GENERATE(1, 30);
  const MadeUpCurve curve = [&](const Rates& rates, double row) {
    return rates.lr > 0.005 && row >= fatal_row ? INFINITY : trading_speed_for_noise(rates, row);
  };
  CHECK(search(curve, GENERATE(0.001, 0.1), false).chosen == Rates{0.003});
}

TEST_CASE("when the leader diverges late, a good lower rate beats a poor higher one that survives") {
  const MadeUpCurve curve = [](const Rates& rates, double row) {
    if (rates.lr > 0.005) return 25 + rates.lr;
    return rates.lr > 0.002 && row >= 80 ? INFINITY : 16 + 8 / (1 + 100 * rates.lr * row);
  };
  CHECK(search(curve, 0.003, false).chosen == Rates{0.001});
}

TEST_CASE("the search is not trapped where high rates all reach a trivial model at once") {
  const MadeUpCurve curve = [](const Rates& rates, double row) {
    return rates.lr > 0.002 ? 25 - rates.lr * (rates.lr < 0.2 ? 0.1 : 0) : 16 + 20 / (1 + 100 * rates.lr * row);
  };
  CHECK(search(curve, 0.001, false).chosen == Rates{0.001});
}

TEST_CASE("a guide that needs a lower rate than its model gets one") {
  const MadeUpCurve curve = [](const Rates& rates, double row) {
    return 20 + 10 / (1 + 10 * rates.lr * row) + 40 * rates.lr +
           200 * std::abs(rates.guide_lr.value_or(rates.lr) - 0.003);
  };
  CHECK(search(curve, 0.003, /*tunes_guide=*/true).chosen == Rates{0.01, 0.003});
  CHECK_FALSE(search(curve, 0.003, /*tunes_guide=*/false).chosen.guide_lr);
}
