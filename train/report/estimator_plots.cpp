#include <lvzoo/train/report/estimator_plots.h>
#include <lvzoo/train/report/numbers.h>

#include <algorithm>

namespace lvzoo::report {
namespace {

bool overlap(const Box& a, const Box& b) {
  return a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
}

// Writes `name` in the nearest free place beside `at`, with a leader line if that is far, and marks the place taken.
void place_label(Chart& chart, Point at, const std::string& name, const char* colour, std::vector<Box>& taken) {
  const double width = text_width(name, 12);
  const Box& area = chart.area();
  for (int attempt = 0; attempt < 80; ++attempt) {
    const int rows_away = (attempt + 2) / 4;
    const double y = at.y + 8.0 * rows_away * (attempt / 2 % 2 == 1 ? -1 : 1);
    const bool right = attempt % 2 == 0;
    const double reach = rows_away > 1 ? 18 : 10;
    const double x = right ? at.x + reach : at.x - reach;
    const Box box{right ? x : x - width, y - 7, right ? x + width : x, y + 7};
    if (box.left < area.left || box.right > area.right + 16 || box.top < 0 || box.bottom > area.bottom) continue;
    if (std::ranges::any_of(taken, [&](const Box& other) { return overlap(box, other); })) continue;
    if (rows_away > 1) chart.line({at, {right ? x - 2 : x + 2, y}}, {colour, 0.8});
    chart.label({x, y}, name, {right ? "start" : "end", ink, 12});
    taken.push_back(box);
    return;
  }
}

struct Estimate {
  std::string name;
  Style style;
  const GradientAudit* gradient;
};

std::optional<Panel> bias_variance_panel(std::vector<Estimate> estimates) {
  const bool relative = std::ranges::any_of(
      estimates, [](const Estimate& estimate) { return finite(estimate.gradient->relative_bias).has_value(); });
  const auto bias = relative ? &GradientAudit::relative_bias : &GradientAudit::bias;
  std::erase_if(estimates, [&](const Estimate& estimate) {
    return !finite(estimate.gradient->variance) || !finite(estimate.gradient->*bias);
  });
  if (estimates.empty()) return std::nullopt;
  std::vector<double> variances;
  std::vector<double> biases;
  for (const auto& estimate : estimates) {
    variances.push_back(*finite(estimate.gradient->variance));
    biases.push_back(*finite(estimate.gradient->*bias));
  }
  Chart chart(log_axis("variance per example", variances),
              log_axis(relative ? "bias / norm of the true gradient" : "bias", biases), 400);
  Points centres;
  std::vector<Box> taken;
  for (size_t i = 0; i < estimates.size(); ++i) {
    const Point at = centres.emplace_back(chart.pixel({variances[i], biases[i]}));
    chart.markers({at}, estimates[i].style, 5.5, estimates[i].gradient->biased.value_or(false));
    taken.push_back({at.x - 7, at.y - 7, at.x + 7, at.y + 7});
  }
  for (size_t i = 0; i < estimates.size(); ++i) {
    place_label(chart, centres[i], estimates[i].name, estimates[i].style.colour, taken);
  }
  return Panel{.title = "Bias and variance",
               .caption =
                   "Lower left is better. Filled marks are biased; the height of a hollow one is within "
                   "sampling noise.",
               .drawings = {chart},
               .file_name = "bias"};
}

std::optional<Panel> cost_panel(std::vector<Estimate> estimates) {
  const auto cost = [](const Estimate& estimate) { return finite(estimate.gradient->variance_seconds).value_or(-1); };
  std::erase_if(estimates, [&](const Estimate& estimate) { return cost(estimate) < 0; });
  if (estimates.empty()) return std::nullopt;
  std::ranges::stable_sort(estimates, {}, cost);
  std::vector<double> costs;
  Axis names{"", estimates.size() - 0.5, -0.5, {}};
  for (const auto& estimate : estimates) {
    names.ticks.push_back({static_cast<double>(costs.size()), estimate.name});
    costs.push_back(cost(estimate));
  }
  Chart chart(log_axis("variance × seconds", costs), names, std::max(400.0, 58.0 + 20 * estimates.size()));
  for (size_t i = 0; i < estimates.size(); ++i) {
    chart.markers({chart.pixel({costs[i], static_cast<double>(i)})}, estimates[i].style, 5.5,
                  estimates[i].gradient->biased.value_or(true));
  }
  return Panel{.title = "Variance at equal time",
               .caption = "Lower is better: averaging gradients for one second leaves this much variance.",
               .drawings = {chart},
               .file_name = "cost"};
}

}  // namespace

std::vector<Panel> estimator_panels(const std::vector<EstimatorAudit>& estimators,
                                    std::optional<GradientAudit> EstimatorAudit::* part,
                                    const std::string& file_prefix) {
  std::vector<Estimate> estimates;
  estimates.reserve(estimators.size());
  for (size_t i = 0; i < estimators.size(); ++i) {
    if (const auto& gradient = estimators[i].*part)
      estimates.push_back({shortened(estimators[i].label(), 30), series_style(i), &*gradient});
  }
  std::vector<Panel> panels;
  if (auto panel = bias_variance_panel(estimates)) panels.push_back(std::move(*panel));
  if (auto panel = cost_panel(estimates)) panels.push_back(std::move(*panel));
  for (Panel& panel : panels) panel.file_name.insert(0, file_prefix);
  return panels;
}

}  // namespace lvzoo::report
