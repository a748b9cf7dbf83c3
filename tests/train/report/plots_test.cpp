#include <lvzoo/train/report/plots.h>

#include <catch2/catch_test_macros.hpp>

#include <cmath>

namespace lvzoo::report {
namespace {

std::vector<std::string> tick_labels(const Axis& axis) {
  std::vector<std::string> labels;
  labels.reserve(axis.ticks.size());
  for (const auto& tick : axis.ticks) labels.push_back(tick.label);
  return labels;
}

Series falling_to(double end, int epochs = 100) {
  Series series{"falling", {}, {}};
  for (int epoch = 1; epoch <= epochs; ++epoch)
    series.points.push_back({1.0 * epoch, end + 500 * std::exp(-epoch / 2.0)});
  return series;
}

}  // namespace

TEST_CASE("ticks are round and share their decimals", "[report]") {
  CHECK(tick_labels(linear_axis("", 19.43, 21.6)) == std::vector<std::string>{"19.5", "20.0", "20.5", "21.0", "21.5"});
  CHECK(tick_labels(linear_axis("", 0, 2, 6, 1)) == std::vector<std::string>{"0", "1", "2"});
  CHECK(linear_axis("", 7, 7).fraction(7) == 0.5);
}

TEST_CASE("a logarithmic axis has a place for zero and for rounding error", "[report]") {
  const Axis axis = log_axis("", {0, 1e-2, 1e6});
  CHECK(axis.ticks.front().label == "0");
  CHECK(axis.fraction(0) > 0);
  CHECK(axis.fraction(0) < axis.fraction(1e-2));
  CHECK(axis.fraction(1e6) < 1);
  CHECK(tick_labels(log_axis("", {1e-30, 1, 1000})) == std::vector<std::string>{"≈0", "1", "10", "100", "1000"});
}

TEST_CASE("a seed that stops early keeps its last value in the mean", "[report]") {
  const Curve shorter{{.epoch = 1, .seconds = 1, .valid_nll = 30}};
  const Curve longer{{.epoch = 1, .seconds = 3, .valid_nll = 20},
                     {.epoch = 2, .valid_nll = NAN},
                     {.epoch = 3, .seconds = 9, .valid_nll = 10}};
  const auto [name, style, mean, lower, upper] =
      mean_curve({shorter, longer}, TimeAxis::Seconds, &EpochRecord::valid_nll);
  REQUIRE(mean.size() == 2);
  CHECK(mean[0].y == 25);
  CHECK(mean[1].x == 5);
  CHECK(mean[1].y == 20);
  CHECK(lower[1].y == 10);
  CHECK(upper[1].y == 30);
}

TEST_CASE("the best restart stands for its seed", "[report]") {
  const Curve curve{{.restart = 0, .epoch = 1, .valid_nll = 30},
                    {.restart = 1, .epoch = 1, .valid_nll = 20},
                    {.restart = 2, .epoch = 1, .valid_nll = 25}};
  CHECK(restarts_of(curve).size() == 3);
  CHECK(mean_curve({curve}, TimeAxis::Epochs, &EpochRecord::valid_nll).points.at(0).y == 20);
}

TEST_CASE("the range shows where curves end, and a curve left out is named", "[report]") {
  const std::vector series{falling_to(20), falling_to(20.5), falling_to(21), falling_to(21.5), falling_to(90)};
  const auto [low, high] = settled_range(series);
  CHECK(low <= 20);
  CHECK(high >= 21.5);
  CHECK(high < 25);
  CHECK(curve_panel({}, series).value().caption == "Above the plot: falling ends at 90.00.");
}

TEST_CASE("a very long curve makes a small drawing", "[report]") {
  CHECK(curve_panel({}, {falling_to(20, 20000)}).value().drawings.at(0).view().dump().size() < 15000);
}

}  // namespace lvzoo::report
