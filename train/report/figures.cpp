#include <lvzoo/train/report/drawing/bitmap.h>
#include <lvzoo/train/report/figures.h>
#include <lvzoo/train/report/numbers.h>
#include <lvzoo/train/report/pages.h>

#include <algorithm>
#include <map>
#include <utility>

namespace lvzoo::report {
namespace {

constexpr int panel_width = 560;

double or_zero(double value) { return finite(value).value_or(0); }

double largest_magnitude(const std::vector<double>& values) {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::abs(or_zero(value)));
  return largest;
}

// Each image is enlarged a whole number of times, to at least `least_side` pixels.
Bitmap image_grid(const Figure::Images& figure, int least_side) {
  const Figure::Matrix& images = figure.values;
  if (images.empty()) return {1, 1, ColourScale::Grey};
  const int count = static_cast<int>(images.size());
  const int width = static_cast<int>(figure.width);
  const int height = static_cast<int>(figure.height);
  const bool is_signed = figure.is_signed;

  // Vectors that are not pictures are stacked as the rows of a matrix.
  const bool stacked = height == 1;
  const int columns = stacked ? 1 : std::min(count, static_cast<int>(figure.columns));
  const int side = std::max(width, height);
  const int zoom_x = stacked ? std::clamp(panel_width / width, 1, 24) : (least_side + side - 1) / side;
  const int zoom_y = stacked ? std::clamp(360 / count, 3, std::max(zoom_x, 8)) : zoom_x;
  const int gap = stacked ? 1 : std::max(1, least_side / 16);
  const int pitch_x = width * zoom_x + gap;
  const int pitch_y = height * zoom_y + gap;
  Bitmap bitmap(columns * pitch_x - gap, (count + columns - 1) / columns * pitch_y - gap,
                is_signed ? ColourScale::BlueToRed : ColourScale::Grey);

  // Weights are scaled image by image, but only so far: an unused unit should look faint, not like loud noise.
  std::vector<double> scales(count, 1e-30);
  for (int i = 0; is_signed && i < count; ++i) scales[i] = std::max(scales[i], largest_magnitude(images[i]));
  const double least_scale = std::ranges::max(scales) / 4;
  for (int i = 0; i < count; ++i) {
    const std::vector<double>& image = images[i];
    const double scale = 2 * std::max(scales[i], least_scale);
    const auto pixels = static_cast<int>(std::min(image.size(), static_cast<size_t>(width) * height));
    for (int pixel = 0; pixel < pixels; ++pixel) {
      const double value = or_zero(image[pixel]);
      bitmap.fill(i % columns * pitch_x + pixel % width * zoom_x, i / columns * pitch_y + pixel / width * zoom_y,
                  zoom_x, zoom_y, is_signed ? 0.5 + value / scale : value);
    }
  }
  return bitmap;
}

void draw(const Figure::Images& figure, Panel& panel) {
  if (figure.values.empty()) return;
  const Bitmap bitmap = image_grid(figure, 24);
  const double zoom =
      std::min(static_cast<double>(panel_width) / bitmap.width(), std::clamp(440.0 / bitmap.height(), 1.0, 3.0));
  // The thin rows of a matrix keep their height however long they are.
  const double zoom_y = figure.height == 1 ? std::max(zoom, 1.0) : zoom;
  const Box box{0, 0, zoom * bitmap.width(), zoom_y * bitmap.height()};
  panel.drawings.emplace_back(box.right, box.bottom).picture(box, bitmap.data_uri());
}

std::vector<TextGroup> text_groups(const std::vector<Figure::Group>& groups) {
  std::vector<TextGroup> shown;
  shown.reserve(groups.size());
  for (const auto& group : groups) shown.push_back({group.name, "", group.items});
  return shown;
}

void draw(const Figure::Words& figure, Panel& panel) {
  panel.word_groups = text_groups(figure.groups);
  panel.wide = true;
}

void draw(const Figure::Sentences& figure, Panel& panel) { panel.line_groups = text_groups(figure.groups); }

// An axis on which item i is centred at i.
Axis index_axis(std::string title, size_t count) {
  Axis axis = linear_axis(std::move(title), -0.5, count - 0.5, 12, 1);
  axis.grid = false;
  return axis;
}

void draw(const Figure::Heatmap& figure, Panel& panel) {
  const Figure::Matrix& rows = figure.values;
  size_t columns = 0;
  double largest = 0;
  for (const auto& row : rows) {
    columns = std::max(columns, row.size());
    largest = std::max(largest, largest_magnitude(row));
  }
  if (columns == 0) return;
  if (largest == 0) largest = 1;

  // Colour follows the square root, or the many small probabilities would all look like zero.
  Bitmap cells(static_cast<int>(columns), static_cast<int>(rows.size()), ColourScale::Blues);
  for (int y = 0; y < cells.height(); ++y) {
    int x = 0;
    for (const double value : rows[y]) {
      cells.fill(x++, y, 1, 1, std::sqrt(std::max(or_zero(value), 0.0) / largest));
    }
  }
  Axis down = index_axis(figure.row_title, rows.size());
  std::swap(down.low, down.high);
  const Box area{56, 10, 416, 370};
  Chart chart(index_axis(figure.column_title, columns), down, {500, 418}, area);
  chart.picture(area, cells.data_uri());

  constexpr int steps = 90;
  Bitmap scale(1, steps, ColourScale::Blues);
  for (int y = 0; y < steps; ++y) scale.fill(0, y, 1, 1, std::sqrt(1 - (y + 0.5) / steps));
  chart.picture({area.right + 16, area.top, area.right + 28, area.bottom}, scale.data_uri());
  for (const auto& tick : linear_axis("", 0, largest, 5).ticks) {
    chart.label({area.right + 34, std::lerp(area.bottom, area.top, tick.value / largest)}, tick.label, {"start"});
  }
  panel.drawings.push_back(std::move(chart));
}

struct Constituent {
  size_t start = 0;
  size_t end = 0;
  std::string symbol;
};

// Narrowest first, so that children come before their parents.
std::vector<Constituent> constituents(const Figure::Parse& tree) {
  std::vector<Constituent> spans;
  for (const auto& [start, end, symbol] : tree.spans) {
    if (start < 0 || end <= start || end > std::ssize(tree.words)) continue;
    spans.push_back({static_cast<size_t>(start), static_cast<size_t>(end), std::to_string(symbol)});
  }
  std::ranges::stable_sort(spans, {}, [](const Constituent& span) { return span.end - span.start; });
  return spans;
}

Drawing tree_drawing(const Figure::Parse& tree) {
  constexpr double level_height = 32;
  const std::vector<std::string>& words = tree.words;
  const auto spans = constituents(tree);
  std::vector<double> widths;
  widths.reserve(words.size());
  for (const auto& word : words) widths.push_back(std::max(30.0, text_width(word, 14) + 12));

  // Nodes are the words and then the spans; y counts levels up from the words.
  Points nodes;
  double width = 0;
  std::vector<size_t> highest_over_word;
  for (const double word_width : widths) {
    highest_over_word.push_back(nodes.size());
    nodes.push_back({width + word_width / 2, 0});
    width += word_width;
  }
  std::vector<std::pair<size_t, size_t>> edges;
  double levels = 0;
  for (const auto& span : spans) {
    Point node{(nodes[highest_over_word[span.start]].x + nodes[highest_over_word[span.end - 1]].x) / 2, 0};
    for (size_t word = span.start; word < span.end; ++word) {
      const std::pair edge{nodes.size(), std::exchange(highest_over_word[word], nodes.size())};
      if (edges.empty() || edges.back() != edge) edges.push_back(edge);
      node.y = std::max(node.y, nodes[edge.second].y + 1);
    }
    levels = std::max(levels, node.y);
    nodes.push_back(node);
  }
  for (auto& node : nodes) node.y = 10 + (levels - node.y) * level_height;

  Drawing drawing(width, 22 + levels * level_height);
  for (const auto& [parent, child] : edges) {
    const Point from = nodes[parent];
    const Point to = nodes[child];
    drawing.line({{from.x, from.y + 8}, {to.x, from.y + level_height - 13}, {to.x, to.y - 9}}, {"#9aa4b2", 1.2});
  }
  for (size_t i = 0; i < words.size(); ++i) drawing.label(nodes[i], words[i], {"middle", ink, 14});
  for (size_t i = 0; i < spans.size(); ++i) {
    drawing.label(nodes[words.size() + i], spans[i].symbol, {"middle", series_style(0).colour, 12});
  }
  return drawing;
}

void draw(const Figure::Parses& figure, Panel& panel) {
  panel.wide = true;
  for (const auto& tree : figure.trees) {
    if (!tree.words.empty()) panel.drawings.push_back(tree_drawing(tree));
  }
}

void draw(const Figure::Scatter& figure, Panel& panel) {
  const auto& [points, labels, x_title, y_title] = figure;
  std::map<std::string, Points> classes;
  Point low{HUGE_VAL, HUGE_VAL};
  Point high{-HUGE_VAL, -HUGE_VAL};
  for (size_t i = 0; i < points.size(); ++i) {
    if (!finite(points[i].at(0)) || !finite(points[i].at(1))) continue;
    const Point point{points[i][0], points[i][1]};
    classes[i < labels.size() ? labels[i] : ""].push_back(point);
    low = {std::min(low.x, point.x), std::min(low.y, point.y)};
    high = {std::max(high.x, point.x), std::max(high.y, point.y)};
  }
  if (classes.empty()) return;
  const auto padded_axis = [](const std::string& title, double from, double to) {
    return linear_axis(title, from - 0.04 * (to - from), to + 0.04 * (to - from));
  };
  Chart chart(padded_axis(x_title, low.x, high.x), padded_axis(y_title, low.y, high.y), 420);
  constexpr size_t distinct_markers = 35;
  size_t index = 0;
  for (const auto& [name, members] : classes) {
    Style style = series_style(index++);
    if (!name.empty() && classes.size() <= distinct_markers) panel.legend.push_back({name, series_key(style, false)});
    style.opacity = 0.8;
    chart.markers(chart.pixels(members), style, points.size() > 1000 ? 2.2 : 3);
  }
  panel.drawings.push_back(std::move(chart));
}

void draw(const Figure::Bars& figure, Panel& panel) {
  std::vector<double> values;
  std::ranges::transform(figure.values, std::back_inserter(values), or_zero);
  if (values.empty()) return;
  const auto [low, high] = std::ranges::minmax(values);
  Chart chart(index_axis(figure.x_title, values.size()),
              linear_axis(figure.y_title, 1.05 * std::min(low, 0.0), 1.05 * std::max(high, 0.0), 5), 300);
  std::vector<Box> bars;
  bars.reserve(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    const Point corner = chart.pixel({i - 0.4, values[i]});
    const Point opposite = chart.pixel({i + 0.4, 0});
    bars.push_back({corner.x, corner.y, opposite.x, opposite.y});
  }
  chart.boxes(bars, series_style(0).colour);
  panel.drawings.push_back(std::move(chart));
}

}  // namespace

std::vector<Panel> figure_panels(const std::vector<Figure>& figures) {
  std::vector<Panel> panels;
  for (const Figure& figure : figures) {
    Panel panel{.title = figure.title, .caption = figure.caption};
    std::visit([&](const auto& content) { draw(content, panel); }, figure.content);
    if (panel.drawings.empty() && panel.word_groups.empty() && panel.line_groups.empty()) continue;
    panels.push_back(std::move(panel));
  }
  return panels;
}

}  // namespace lvzoo::report

std::string lvzoo::images_png(const Figure::Images& images) { return report::image_grid(images, 56).png(); }
