// Plots of training and of its results: learning curves, scores over a grid, and intervals.
#pragma once

#include <lvzoo/train/report/drawing/render.h>
#include <lvzoo/train/results/comparison.h>

#include <functional>
#include <optional>

namespace lvzoo::report {

struct Series {
  std::string name;
  Style style;
  Points points;
  Points lower, upper;  // beside each point, or empty
};

// The records of each restart.
std::vector<Curve> restarts_of(const Curve& curve);

enum class TimeAxis { Epochs, Steps, Seconds };
using Measure = std::function<std::optional<double>(const EpochRecord&)>;

// `y` against `x`, averaged over the curves row by row, with the lowest and the highest of them. A curve that has
// stopped keeps its last values, so that the mean does not jump. Of several restarts, the one with the best validation
// nll stands for its curve.
Series mean_curve(const std::vector<Curve>& curves, TimeAxis x, const Measure& y);

// The range that shows where curves end, leaving out their steep start and any curve that ends far above the rest.
std::pair<double, double> settled_range(const std::vector<Series>& series);

enum class CurveScale { Settled, Full, Logarithmic };

struct CurvePlot {
  std::string title;
  std::string x_title;
  std::string y_title;
  CurveScale scale = CurveScale::Settled;
  std::optional<double> true_nll;
  bool rising = false;  // whether higher is better
  std::string file_name;
};

// Nothing if no series has a point.
std::optional<Panel> curve_panel(const CurvePlot& plot, std::vector<Series> series);

// Scores against the value of an option, with their intervals. A series with one point whose x is NaN is a level line.
Panel grid_panel(const CurvePlot& plot, const std::vector<Series>& series);

// A strip with the mean and interval of each summary row, then one with their axis; none if no row has an nll.
std::vector<Drawing> interval_strips(const std::vector<SummaryRow>& summary, std::optional<double> true_nll);

}  // namespace lvzoo::report
