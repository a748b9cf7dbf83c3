#include <lvzoo/train/report/numbers.h>
#include <lvzoo/train/report/plots.h>

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

namespace lvzoo::report {
namespace {

constexpr Style reference_style{muted_ink, 1.2, "4 4"};

Curve best_restart(const Curve& curve) {
  const auto lowest_nll = [](const Curve& restart) {
    double nll = HUGE_VAL;
    for (const EpochRecord& record : restart) nll = std::min(nll, finite(record.valid_nll).value_or(HUGE_VAL));
    return nll;
  };
  return curve.empty() ? curve : std::ranges::min(restarts_of(curve), {}, lowest_nll);
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[(values.size() - 1) / 2];
}

// Showing a result above this would flatten the differences among all the others.
double outlier_threshold(std::vector<double> results) {
  if (results.size() < 4) return HUGE_VAL;
  std::ranges::sort(results);
  const double upper_quartile = results[(results.size() - 1) * 3 / 4];
  return upper_quartile + 5 * std::max(upper_quartile - results.front(), 0.01 * std::abs(upper_quartile));
}

Axis horizontal_axis(const std::string& title, const std::vector<Series>& series, const Axis& y) {
  std::vector<double> values;
  std::vector<double> ends;
  for (const auto& one : series) {
    for (const auto& point : one.points) {
      if (point.x > 0 && std::abs(y.fraction(point.y) - 0.5) < 0.7) values.push_back(point.x);
    }
    ends.push_back(one.points.back().x);
    values.push_back(ends.back());
  }
  const auto [shortest, longest] = std::ranges::minmax(ends);
  // On a linear axis the slowest method would squeeze the others against the edge.
  if (shortest > 0 && longest > 6 * median(ends)) return log_axis(title + " (log scale)", values);
  return linear_axis(title, 0, 1.02 * longest, 6, title == "epoch" || title == "step" ? 1 : 0);
}

// The range widened to hold the band around each point that lies in it.
std::pair<double, double> with_bands(const std::vector<Series>& series, double low, double high) {
  std::pair range(low, high);
  for (const Series& one : series) {
    for (size_t i = 0; i < one.lower.size(); ++i) {
      if (one.points[i].y < low || one.points[i].y > high) continue;
      range = {std::min(range.first, one.lower[i].y), std::max(range.second, one.upper[i].y)};
    }
  }
  return range;
}

Axis vertical_axis(const CurvePlot& plot, const std::vector<Series>& series) {
  std::vector<double> values;
  for (const auto& one : series) {
    for (const auto& point : one.points) values.push_back(point.y);
  }
  if (plot.scale == CurveScale::Logarithmic) {
    for (const auto& one : series) {
      for (const Points* edge : {&one.lower, &one.upper})
        std::ranges::transform(*edge, std::back_inserter(values), &Point::y);
    }
    return log_axis(plot.y_title, values);
  }
  double low = std::ranges::min(values);
  double high = std::ranges::max(values);
  if (plot.scale == CurveScale::Settled && plot.rising) {
    std::vector<Series> falling = series;
    for (Series& one : falling) std::ranges::for_each(one.points, [](Point& point) { point.y = -point.y; });
    const auto [least, most] = settled_range(falling);
    std::tie(low, high) = std::pair(-most, -least);
  } else if (plot.scale == CurveScale::Settled) {
    std::tie(low, high) = settled_range(series);
  }
  std::tie(low, high) = with_bands(series, low, high);
  low = std::min(low, plot.true_nll.value_or(low));
  high = std::max(high, plot.true_nll.value_or(high));
  const double margin = 0.05 * (high - low);
  return linear_axis(plot.y_title, low - margin, high + margin);
}

// The chart as a panel, and with a legend for its file.
Panel with_file(const CurvePlot& plot, const Chart& chart, const std::vector<Series>& series, const Axis& y) {
  std::vector<std::pair<std::string, Style>> legend;
  std::vector<std::string> off_scale;
  for (const Series& one : series) {
    const double end = one.points.back().y;
    const bool is_off = y.fraction(end) > 1 || y.fraction(end) < 0;
    if (is_off) off_scale.push_back(fmt::format("{} ends at {}", one.name, fixed(end, 2)));
    if (!one.name.empty())
      legend.emplace_back(one.name + (is_off ? fmt::format(" (ends at {})", fixed(end, 1)) : ""), one.style);
  }
  Panel panel{.title = plot.title, .drawings = {chart}, .file_name = plot.file_name, .standalone = chart};
  if (!off_scale.empty())
    panel.caption = fmt::format("{} the plot: {}.", plot.rising ? "Below" : "Above", fmt::join(off_scale, "; "));
  panel.standalone->add_legend(legend);
  return panel;
}

// A tick at each of a few values, on a logarithmic scale if they span more than a decade.
Axis axis_of_values(const std::string& title, const std::set<double>& values) {
  constexpr size_t kMostTicks = 10;
  const double low = *values.begin();
  const double high = *values.rbegin();
  Axis axis = low > 0 && high > 12 * low ? log_axis(title + " (log scale)", {low, high})
                                         : linear_axis(title, low - 0.06 * (high - low), high + 0.06 * (high - low));
  if (values.size() > kMostTicks) return axis;
  axis.ticks.clear();
  for (const double value : values) axis.ticks.push_back({value, fmt::format("{:g}", value)});
  return axis;
}

}  // namespace

std::vector<Curve> restarts_of(const Curve& curve) {
  std::vector<Curve> restarts;
  for (const EpochRecord& record : curve) {
    if (restarts.empty() || restarts.back().back().restart != record.restart) restarts.emplace_back();
    restarts.back().push_back(record);
  }
  return restarts;
}

Series mean_curve(const std::vector<Curve>& curves, TimeAxis x, const Measure& y) {
  std::map<size_t, std::vector<std::pair<size_t, Point>>> updates_by_row;
  size_t count = 0;
  for (const Curve& curve : curves) {
    const Curve records = best_restart(curve);
    bool used = false;
    for (size_t row = 0; row < records.size(); ++row) {
      const EpochRecord& record = records[row];
      const auto value = finite(y(record));
      if (!value || !finite(record.seconds)) continue;
      const double time = x == TimeAxis::Seconds
                              ? record.seconds
                              : static_cast<double>(x == TimeAxis::Steps ? record.step : record.epoch);
      updates_by_row[row].emplace_back(count, Point{time, *value});
      used = true;
    }
    if (used) ++count;
  }
  Series series;
  std::map<size_t, Point> latest;
  for (const auto& [row, updates] : updates_by_row) {
    for (const auto& [curve, point] : updates) latest[curve] = point;
    if (latest.size() < count) continue;
    Point mean;
    double furthest = 0;
    double lowest = HUGE_VAL;
    double highest = -HUGE_VAL;
    for (const auto& [curve, point] : latest) {
      mean = {mean.x + point.x / count, mean.y + point.y / count};
      furthest = std::max(furthest, point.x);
      lowest = std::min(lowest, point.y);
      highest = std::max(highest, point.y);
    }
    if (x != TimeAxis::Seconds) mean.x = furthest;
    series.points.push_back(mean);
    if (count < 2) continue;
    series.lower.push_back({mean.x, lowest});
    series.upper.push_back({mean.x, highest});
  }
  return series;
}

std::pair<double, double> settled_range(const std::vector<Series>& series) {
  std::vector<double> ends;
  ends.reserve(series.size());
  for (const auto& one : series) ends.push_back(one.points.back().y);
  const double threshold = outlier_threshold(ends);

  std::vector<double> settled;
  std::vector<double> early;
  std::vector<double> all;
  for (const auto& one : series) {
    const Points& points = one.points;
    if (points.back().y > threshold) continue;
    for (const auto& point : points) all.push_back(point.y);
    for (size_t i = points.size() * 3 / 4; i < points.size(); ++i) settled.push_back(points[i].y);
    early.push_back(points[points.size() < 3 ? 0 : std::max<size_t>(1, points.size() / 8)].y);
    // The best epoch of a run that went on to overfit.
    const double least = std::ranges::min(points, {}, &Point::y).y;
    if (least < points.front().y) settled.push_back(least);
  }
  settled.push_back(median(early));
  const auto [low, high] = std::ranges::minmax(settled);
  const auto [lowest, highest] = std::ranges::minmax(all);
  const double headroom = std::max(0.3 * (high - low), 0.005 * std::abs(high));
  return {std::max(lowest, low - headroom), std::min(highest, high + headroom)};
}

std::optional<Panel> curve_panel(const CurvePlot& plot, std::vector<Series> series) {
  std::erase_if(series, [](const Series& one) { return one.points.empty(); });
  if (series.empty()) return std::nullopt;
  const Axis y = vertical_axis(plot, series);
  const Axis x = horizontal_axis(plot.x_title, series, y);
  Chart chart(x, y);
  if (plot.true_nll) {
    const Point left = chart.pixel({x.low, *plot.true_nll});
    chart.line({left, {chart.area().right, left.y}}, reference_style);
    chart.label({left.x + 6, left.y - 10}, "true model", {"start", muted_ink, 12});
  }
  const auto shown = [&](Points points) {
    if (x.logarithmic) std::erase_if(points, [](Point point) { return point.x <= 0; });
    return chart.pixels(points);
  };
  for (const Series& one : series) {
    if (!one.lower.empty()) chart.band(shown(one.lower), shown(one.upper), one.style);
  }
  // Backwards, so that the first series lies on top.
  for (auto one = series.rbegin(); one != series.rend(); ++one) {
    chart.curve(shown(one->points), one->style);
    const Point end = one->points.back();
    if (std::abs(y.fraction(end.y) - 0.5) <= 0.5) chart.markers({chart.pixel(end)}, one->style, 4.5);
  }
  return with_file(plot, chart, series, y);
}

Panel grid_panel(const CurvePlot& plot, const std::vector<Series>& series) {
  std::set<double> values;
  std::vector<double> scores;
  for (const Series& one : series) {
    for (const Point& point : one.points) {
      if (!std::isnan(point.x)) values.insert(point.x);
      scores.push_back(point.y);
    }
  }
  auto [low, high] = std::ranges::minmax(scores);
  for (const Series& one : series) {
    for (const Point& point : one.lower) low = std::min(low, point.y);
    for (const Point& point : one.upper) high = std::max(high, point.y);
  }
  const Axis x = axis_of_values(plot.x_title, values);
  const Axis y = linear_axis(plot.y_title, low - 0.05 * (high - low), high + 0.05 * (high - low));
  Chart chart(x, y);
  for (const Series& one : series) {
    const auto across = [&](const Points& level) {
      return chart.pixels({{x.low, level.front().y}, {x.high, level.front().y}});
    };
    if (std::isnan(one.points.front().x)) {
      chart.band(across(one.lower), across(one.upper), one.style);
      chart.curve(across(one.points), one.style);
      continue;
    }
    for (size_t i = 0; i < one.points.size(); ++i)
      chart.curve(chart.pixels({one.lower[i], one.upper[i]}), {one.style.colour, 1.2});
    chart.curve(chart.pixels(one.points), one.style);
    chart.markers(chart.pixels(one.points), one.style, 4.5);
  }
  Panel panel = with_file(plot, chart, series, y);
  for (const Series& one : series) panel.legend.push_back({one.name, series_key(one.style, true)});
  return panel;
}

std::vector<Drawing> interval_strips(const std::vector<SummaryRow>& summary, std::optional<double> true_nll) {
  std::vector<double> means;
  for (const auto& row : summary) {
    if (const auto mean = finite(row.nll_mean)) means.push_back(*mean);
  }
  if (means.empty()) return {};
  const double threshold = outlier_threshold(means);
  std::erase_if(means, [&](double mean) { return mean > threshold; });
  if (true_nll) means.push_back(*true_nll);
  auto [low, high] = std::ranges::minmax(means);
  for (const auto& row : summary) {
    const auto mean = finite(row.nll_mean);
    if (!mean || *mean > threshold) continue;
    const double arm = finite(row.nll_ci95).value_or(0);
    low = std::min(low, *mean - arm);
    high = std::max(high, *mean + arm);
  }
  Axis labelled = linear_axis("", low - 0.05 * (high - low), high + 0.05 * (high - low), 5);
  if (!labelled.ticks.empty() && labelled.ticks.size() * labelled.ticks.back().label.size() > 25) {
    // Long labels would touch.
    for (size_t i = 1; i < labelled.ticks.size(); i += 2) labelled.ticks[i].label.clear();
  }
  Axis bare = labelled;
  for (auto& tick : bare.ticks) tick.label.clear();

  const Point size{260, 32};
  const Box area{16, 0, size.x - 16, size.y};
  std::vector<Drawing> strips;
  for (const auto& row : summary) {
    Chart strip(bare, {}, size, area);
    Style style = series_style(row.style);
    style.dashes = "none";
    if (true_nll) strip.line(strip.pixels({{*true_nll, 0}, {*true_nll, 1}}), reference_style);
    if (const auto mean = finite(row.nll_mean); mean && *mean > bare.high) {
      strip.label({area.right, size.y / 2}, "off the scale →", {"end", muted_ink, 12});
    } else if (mean) {
      const double arm = finite(row.nll_ci95).value_or(0);
      strip.curve(strip.pixels({{*mean - arm, 0.5}, {*mean + arm, 0.5}}), style);
      strip.markers({strip.pixel({*mean, 0.5})}, style, 4.5);
    }
    strips.push_back(std::move(strip));
  }
  strips.push_back(Chart(labelled, {}, size, {area.left, 3, area.right, 3}));
  return strips;
}

}  // namespace lvzoo::report
