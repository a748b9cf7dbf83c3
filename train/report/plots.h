// Plots of training and of its results: learning curves, intervals, and bias against variance.
#pragma once

#include <lvzoo/train/report/drawing/render.h>

#include <optional>

namespace lvzoo::report {

struct Series {
  std::string name;
  Style style;
  Points points;
};

// The rows of each restart in a curve.
std::vector<Json> restarts_of(const Json& curve);

// `y` against `x`, averaged over the curves epoch by epoch. A curve that has stopped keeps its last values, so that
// the mean does not jump. Of several restarts, the one with the best validation nll stands for its curve.
Points mean_curve(const std::vector<const Json*>& curves, const char* x, const char* y);

// The range that shows where curves end, leaving out their steep start and any curve that ends far above the rest.
std::pair<double, double> settled_range(const std::vector<Series>& series);

enum class CurveScale { Settled, Full, Logarithmic };

struct CurvePlot {
  std::string title;
  std::string x_title;
  std::string y_title;
  CurveScale scale = CurveScale::Settled;
  std::optional<double> true_nll;
};

// Nothing if no series has a point.
std::optional<Panel> curve_panel(const CurvePlot& plot, std::vector<Series> series);

// A strip with the mean and interval of each summary row, then one with their axis; none if no row has an nll.
std::vector<Drawing> interval_strips(const Json& summary, std::optional<double> true_nll);

// Bias against variance, and variance × seconds, for the gradient of `part`: "model" or "guide".
std::vector<Panel> estimator_panels(const Json& estimators, const char* part);

}  // namespace lvzoo::report
