// Vector drawings and the charts made of them. They hold geometry and plain text only: templates/drawing.svg turns
// them into markup, so that all text passes through one escaper.
#pragma once

#include <lvzoo/train/store/files.h>

#include <string>
#include <vector>

namespace lvzoo::report {

inline constexpr const char* ink = "#1c2430";
inline constexpr const char* muted_ink = "#5b6675";

struct Point {
  double x = 0;
  double y = 0;
};
using Points = std::vector<Point>;

struct Box {
  double left = 0;
  double top = 0;
  double right = 0;
  double bottom = 0;
};

enum class Shape { Circle, Square, Triangle, Diamond, Wedge };

struct Style {
  const char* colour = ink;
  double width = 1;
  const char* dashes = "none";
  Shape shape = Shape::Circle;
  double opacity = 1;
};

// Colour, dashes and marker all vary, so that series differ by more than hue.
constexpr size_t kSeriesStyles = 220;  // after which they repeat
Style series_style(size_t index);

struct Font {
  const char* anchor = "middle";
  const char* colour = muted_ink;
  double size = 13;
  int angle = 0;
};

// An estimate, since the reader's browser picks the typeface.
double text_width(const std::string& text, double size);

// Coordinates are pixels from the top left.
class Drawing {
 public:
  Drawing(double width, double height);

  // From now on, curves are cut off at the edges of this box.
  void clip_curves(const Box& box);
  void curve(const Points& points, const Style& style);
  // The area between two curves, in a pale shade of the style's colour.
  void band(const Points& lower, const Points& upper, const Style& style);
  void line(const Points& points, const Style& style);
  void boxes(const std::vector<Box>& boxes, const char* colour);
  void markers(const Points& centres, const Style& style, double radius, bool filled = true);
  void label(Point centre, const std::string& text, const Font& font = {});
  void picture(const Box& box, const std::string& uri);

  // Grows the drawing to hold a legend below what is there.
  void add_legend(const std::vector<std::pair<std::string, Style>>& items);

  [[nodiscard]] const Json& view() const { return view_; }

 private:
  Json view_;
};

// A short stretch of a series' line with its marker, for legends.
Drawing series_key(const Style& style, bool with_line);

struct Tick {
  double value = 0;
  std::string label;
};

struct Axis {
  std::string title;
  double low = 0;
  double high = 1;
  std::vector<Tick> ticks;
  bool logarithmic = false;
  double zero_at = 0;  // the value that stands in for 0 on a logarithmic axis
  bool grid = true;

  // 0 at `low` and 1 at `high`.
  [[nodiscard]] double fraction(double value) const;
};

// At most about `ticks` round values, at least `least_step` apart. An empty range is widened.
Axis linear_axis(std::string title, double low, double high, int ticks = 6, double least_step = 0);

// Covers all `values`. If any is 0 or negligible, the axis gains a place for it below its lowest decade.
Axis log_axis(std::string title, const std::vector<double>& values);

// A drawing with a grid, ticks and titles around a plotting area.
class Chart : public Drawing {
 public:
  // Of the standard size, two of which fill the page's width, with room for the labels.
  Chart(const Axis& x, const Axis& y, double height = 360);
  Chart(Axis x, Axis y, Point size, const Box& area);

  [[nodiscard]] Point pixel(Point value) const;
  [[nodiscard]] Points pixels(Points values) const;
  [[nodiscard]] const Box& area() const { return area_; }

 private:
  Axis x_;
  Axis y_;
  Box area_;
};

}  // namespace lvzoo::report
