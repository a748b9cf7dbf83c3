// The test of convergence, on sequences whose limit is known.
#include <lvzoo/inference/exact/convergence.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <cmath>
#include <functional>
#include <vector>

namespace {

// How far the objective is below its limit, when the test first passes.
double gap_at_the_stop(const std::function<double(double)>& gap, double limit, double tolerance) {
  std::vector<double> objectives;
  while (objectives.size() < 1'000'000 && !lvzoo::has_converged(objectives, 1, tolerance))
    objectives.push_back(limit - gap(static_cast<double>(objectives.size())));
  REQUIRE(objectives.size() < 1'000'000);
  return limit - objectives.back();
}

}  // namespace

TEST_CASE("what remains is within the tolerance, however slow the progress and wherever the objective lies") {
  const double rate = GENERATE(0.1, 0.9, 0.999, 0.9999);
  const double limit = GENERATE(0.0, -20.0, 1e4);
  CHECK(gap_at_the_stop([=](double pass) { return std::pow(rate, pass); }, limit, 1e-5) < 1.01e-5);
}

TEST_CASE("quick gains do not hide slow ones, and a plateau is not the end") {
  const auto two_rates = [](double pass) { return std::pow(0.3, pass) + 1e-4 * std::pow(0.99, pass); };
  CHECK(gap_at_the_stop(two_rates, 0, 1e-5) < 2e-5);
  const auto plateau = [](double pass) { return 1e-3 * std::pow(0.8, pass) + 1 / (1 + std::exp(0.05 * (pass - 250))); };
  CHECK(gap_at_the_stop(plateau, 0, 2e-3) < 2e-3);
}
