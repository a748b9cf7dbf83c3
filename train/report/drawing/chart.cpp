#include <lvzoo/train/report/drawing/chart.h>
#include <lvzoo/train/report/drawing/table.h>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace lvzoo::report {
namespace {

constexpr double chart_width = 560;

std::string length(double pixels) { return fmt::format("{:.1f}", pixels); }

std::string polyline(const Points& points) {
  std::string path;
  for (const auto& [x, y] : points) path += fmt::format("{}{:.1f} {:.1f}", path.empty() ? 'M' : 'L', x, y);
  return path;
}

Json path_view(const std::string& path, const Style& style, const char* fill) {
  return {{"d", path},    {"stroke", style.colour}, {"width", length(style.width)},
          {"fill", fill}, {"dashes", style.dashes}, {"opacity", fmt::format("{:.2g}", style.opacity)}};
}

Json box_view(const Box& box) {
  return {{"x", length(box.left)},
          {"y", length(box.top)},
          {"width", length(box.right - box.left)},
          {"height", length(box.bottom - box.top)}};
}

// Keeps the ends, and the extremes of each narrow column, so a curve of any length stays small and keeps its spikes.
Points thinned(const Points& points) {
  if (points.size() < 500) return points;
  Points kept{points.front()};
  for (auto first = points.begin(); first != points.end();) {
    const auto last = std::find_if(first, points.end(), [&](Point point) { return std::abs(point.x - first->x) > 2; });
    const auto [low, high] = std::minmax_element(first, last, [](Point a, Point b) { return a.y < b.y; });
    kept.push_back(*std::min(low, high));
    if (low != high) kept.push_back(*std::max(low, high));
    first = last;
  }
  kept.push_back(points.back());
  return kept;
}

// A closed path that starts from the marker's centre.
std::string outline(Shape shape, double radius) {
  switch (shape) {
    case Shape::Square:
      return fmt::format("m-{0:.1f} -{0:.1f}h{1:.1f}v{1:.1f}h-{1:.1f}z", 0.9 * radius, 1.8 * radius);
    case Shape::Diamond:
      return fmt::format("m0 -{0:.1f}l{0:.1f} {0:.1f} -{0:.1f} {0:.1f} -{0:.1f} -{0:.1f}z", 1.25 * radius);
    case Shape::Triangle:
    case Shape::Wedge: {
      const double up = shape == Shape::Triangle ? radius : -radius;
      return fmt::format("m0 {:.1f}l{:.1f} {:.1f}h-{:.1f}z", -1.2 * up, 1.15 * radius, 2.1 * up, 2.3 * radius);
    }
    default:
      return fmt::format("m-{0:.1f} 0a{0:.1f} {0:.1f} 0 1 0 {1:.1f} 0a{0:.1f} {0:.1f} 0 1 0 -{1:.1f} 0z", radius,
                         2 * radius);
  }
}

std::string power_of_ten(int exponent) {
  static constexpr const char* superscripts[] = {"⁰", "¹", "²", "³", "⁴", "⁵", "⁶", "⁷", "⁸", "⁹"};
  std::string label = "10";
  for (const char digit : std::to_string(exponent)) label += digit == '-' ? "⁻" : superscripts[digit - '0'];
  return label;
}

Box area_beside(const Axis& y, double height) {
  double widest = 0;
  for (const auto& tick : y.ticks) widest = std::max(widest, text_width(tick.label, 13));
  return {widest + (y.title.empty() ? 14 : 36), 10, chart_width - 18, height - 48};
}

}  // namespace

Style series_style(size_t index) {
  // Okabe and Ito's colour-blind-safe palette, less the yellow that fades on white, and four dark colours.
  static constexpr std::array colours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9",
                                      "#30343b", "#882255", "#999933", "#6a4fc9", "#8c510a"};
  static constexpr std::array dashes{"none", "7 4", "9 4 1 4", "1 4"};
  return {colours[index % colours.size()], 2, dashes[index / colours.size() % dashes.size()],
          static_cast<Shape>(index % 5)};
}

double text_width(const std::string& text, double size) { return 0.56 * size * display_width(text); }

Drawing::Drawing(double width, double height)
    : view_{{"width", std::lround(width)}, {"height", std::lround(height)}, {"clip", box_view({0, 0, width, height})}} {
  for (const char* layer : {"pictures", "lines", "curves", "marks", "labels"}) view_[layer] = Json::array();
}

void Drawing::clip_curves(const Box& box) { view_["clip"] = box_view(box); }

void Drawing::curve(const Points& points, const Style& style) {
  view_["curves"].push_back(path_view(polyline(thinned(points)), style, "none"));
}

void Drawing::band(const Points& lower, const Points& upper, const Style& style) {
  Points around = thinned(lower);
  const Points back = thinned(upper);
  around.insert(around.end(), back.rbegin(), back.rend());
  view_["curves"].push_back(path_view(polyline(around) + "z", {.colour = "none", .opacity = 0.16}, style.colour));
}

void Drawing::add_legend(const std::vector<std::pair<std::string, Style>>& items) {
  constexpr double kLeft = 24;
  constexpr double kKey = 42;
  constexpr double kRow = 20;
  double column = 0;
  for (const auto& [name, style] : items) column = std::max(column, kKey + text_width(name, 13) + 18);
  const double width = std::max(view_["width"].get<double>(), kLeft + column);
  const auto columns = static_cast<size_t>(std::max(1.0, (width - kLeft) / std::max(column, 1.0)));
  const auto top = view_["height"].get<double>();
  for (size_t i = 0; i < items.size(); ++i) {
    const size_t row = i / columns;
    const Point at{kLeft + column * static_cast<double>(i % columns), top + kRow * (static_cast<double>(row) + 0.7)};
    line({at, {at.x + kKey - 12, at.y}}, items[i].second);
    markers({{at.x + kKey - 12, at.y}}, items[i].second, 4.5);
    label({at.x + kKey, at.y}, items[i].first, {"start", ink});
    view_["height"] = std::lround(at.y + 0.7 * kRow);
  }
  view_["width"] = std::lround(width);
}

void Drawing::line(const Points& points, const Style& style) {
  view_["lines"].push_back(path_view(polyline(points), style, "none"));
}

void Drawing::boxes(const std::vector<Box>& boxes, const char* colour) {
  std::string path;
  for (const auto& box : boxes) {
    path += fmt::format("M{0:.2f} {1:.1f}H{2:.2f}V{3:.1f}H{0:.2f}z", box.left, box.top, box.right, box.bottom);
  }
  view_["marks"].push_back(path_view(path, {"none"}, colour));
}

void Drawing::markers(const Points& centres, const Style& style, double radius, bool filled) {
  const std::string shape = outline(style.shape, radius);
  std::string path;
  for (const auto& [x, y] : centres) path += fmt::format("M{:.1f} {:.1f}{}", x, y, shape);
  Style edge{filled ? "#fff" : style.colour, filled ? radius / 6 : 1.8};
  edge.opacity = style.opacity;
  view_["marks"].push_back(path_view(path, edge, filled ? style.colour : "#fff"));
}

void Drawing::label(Point centre, const std::string& text, const Font& font) {
  if (text.empty()) return;
  view_["labels"].push_back({{"x", length(centre.x)},
                             {"y", length(centre.y)},
                             {"text", printable(text)},
                             {"anchor", font.anchor},
                             {"colour", font.colour},
                             {"size", length(font.size)},
                             {"angle", font.angle}});
}

void Drawing::picture(const Box& box, const std::string& uri) {
  Json picture = box_view(box);
  picture["uri"] = uri;
  view_["pictures"].push_back(std::move(picture));
}

Drawing series_key(const Style& style, bool with_line) {
  const double width = with_line ? 42 : 14;
  Drawing key(width, 14);
  if (with_line) key.line({{1, 7}, {width - 7, 7}}, style);
  key.markers({{width - 7, 7}}, style, 4.5);
  return key;
}

double Axis::fraction(double value) const {
  const double result =
      logarithmic ? std::log(std::max(value, zero_at) / low) / std::log(high / low) : (value - low) / (high - low);
  // Browsers drop paths whose coordinates are astronomical, as those of a diverging run are.
  return std::isnan(result) ? 0 : std::clamp(result, -100.0, 100.0);
}

Axis linear_axis(std::string title, double low, double high, int ticks, double least_step) {
  low = std::clamp(low, -1e300, 1e300);
  high = std::clamp(high, -1e300, 1e300);
  if (high - low <= std::max(1e-9 * std::abs(high), 1e-12)) {
    const double margin = std::max(0.01 * std::abs(high), 0.5);
    low = low == 0 ? 0 : low - margin;
    high += margin;
  }
  const double rough = std::max((high - low) / ticks, least_step);
  const double decade = std::pow(10, std::floor(std::log10(rough)));
  const double ratio = rough / decade;
  const double step = decade * (ratio <= 1.2 ? 1 : ratio <= 2.6 ? 2 : ratio <= 6 ? 5 : 10);
  const int decimals = std::max(0, static_cast<int>(-std::floor(std::log10(step) + 1e-9)));
  const bool plain = decimals <= 5 && std::max(std::abs(low), std::abs(high)) < 1e7;

  Axis axis{std::move(title), low, high, {}};
  for (auto i = std::llround(std::ceil(low / step - 1e-9)); i * step <= high + 1e-9 * step; ++i) {
    const double value = i * step;
    std::string label = plain ? fmt::format("{:.{}f}", value, decimals) : fmt::format("{:.4g}", value);
    if (label.front() == '-') label.replace(0, 1, "−");
    axis.ticks.push_back({value, std::move(label)});
  }
  return axis;
}

Axis log_axis(std::string title, const std::vector<double>& values) {
  // An exact method's variance is rounding error, which would stretch the axis over many empty decades.
  const double negligible = values.empty() ? 0 : std::max(0.0, 1e-11 * std::ranges::max(values));
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  for (const double value : values) {
    if (value <= negligible) continue;
    const double exponent = std::clamp(std::log10(value), -100.0, 100.0);
    low = std::min(low, exponent);
    high = std::max(high, exponent);
  }
  if (low > high) low = high = 0;
  const double margin = std::max(0.06 * (high - low), (1.05 - (high - low)) / 2);
  low -= margin;
  high += margin;

  Axis axis{std::move(title), std::pow(10, low), std::pow(10, high), {}, true};
  const int stride = static_cast<int>(std::ceil((high - low) / 8));
  const bool plain = low > -4 && high < 5;
  for (int exponent = static_cast<int>(std::floor(low)); exponent <= high; ++exponent) {
    for (const int digit : {1, 2, 5}) {
      const double value = digit * std::pow(10, exponent);
      if (value < axis.low || value > axis.high || exponent % stride != 0 || (digit > 1 && high - low > 3)) continue;
      const std::string factor = digit > 1 ? fmt::format("{}×", digit) : "";
      axis.ticks.push_back({value, plain ? fmt::format("{:g}", value) : factor + power_of_ten(exponent)});
    }
  }
  if (std::ranges::any_of(values, [&](double value) { return value <= negligible; })) {
    const bool rounded = std::ranges::any_of(values, [&](double value) { return value > 0 && value <= negligible; });
    axis.zero_at = std::pow(10, low - 0.1 * (high - low));
    axis.low = std::pow(10, low - 0.16 * (high - low));
    axis.ticks.insert(axis.ticks.begin(), {0, rounded ? "≈0" : "0"});
  }
  return axis;
}

Chart::Chart(const Axis& x, const Axis& y, double height)
    : Chart(x, y, {chart_width, height}, area_beside(y, height)) {}

Chart::Chart(Axis x, Axis y, Point size, const Box& area)
    : Drawing(size.x, size.y), x_(std::move(x)), y_(std::move(y)), area_(area) {
  const Style grid{"#e4e8ee"};
  clip_curves(area);
  for (const auto& tick : x_.ticks) {
    const double at = pixel({tick.value, y_.low}).x;
    if (x_.grid) line({{at, area.top}, {at, area.bottom}}, grid);
    label({at, area.bottom + 14}, tick.label);
  }
  for (const auto& tick : y_.ticks) {
    const double at = pixel({x_.low, tick.value}).y;
    if (y_.grid) line({{area.left, at}, {area.right, at}}, grid);
    label({area.left - 8, at}, tick.label, {"end"});
  }
  if (!x_.title.empty()) line({{area.left, area.bottom}, {area.right, area.bottom}}, {"#8a94a3"});
  label({(area.left + area.right) / 2, area.bottom + 37}, x_.title, {"middle", ink, 14});
  label({10, (area.top + area.bottom) / 2}, y_.title, {"middle", ink, 14, -90});

  // Two slashes mark the break between 0 and the logarithmic part of an axis.
  for (const double shift : {-2.0, 2.0}) {
    const double at_x = std::lerp(area.left, area.right, 0.11) + shift;
    const double at_y = std::lerp(area.bottom, area.top, 0.11) + shift;
    if (x_.zero_at > 0) line({{at_x - 2, area.bottom + 5}, {at_x + 2, area.bottom - 5}}, {muted_ink});
    if (y_.zero_at > 0) line({{area.left - 5, at_y + 2}, {area.left + 5, at_y - 2}}, {muted_ink});
  }
}

Point Chart::pixel(Point value) const {
  return {std::lerp(area_.left, area_.right, x_.fraction(value.x)),
          std::lerp(area_.bottom, area_.top, y_.fraction(value.y))};
}

Points Chart::pixels(Points values) const {
  for (auto& value : values) value = pixel(value);
  return values;
}

}  // namespace lvzoo::report
