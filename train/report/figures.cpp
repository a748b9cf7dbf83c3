#include <lvzoo/train/report/drawing/bitmap.h>
#include <lvzoo/train/report/fields.h>
#include <lvzoo/train/report/figures.h>
#include <lvzoo/train/report/pages.h>

#include <algorithm>
#include <map>
#include <utility>

namespace lvzoo::report {
namespace {

constexpr int panel_width = 560;

int size_of(const Json& figure, const char* key, double otherwise) {
  return static_cast<int>(std::clamp(number(figure, key).value_or(otherwise), 1.0, 1e6));
}

double largest_magnitude(const Json& values) {
  double largest = 0;
  for (const auto& value : list(values)) largest = std::max(largest, std::abs(number(value).value_or(0)));
  return largest;
}

// Each image is enlarged a whole number of times, to at least `least_side` pixels.
Bitmap image_grid(const Json& figure, int least_side) {
  const Json& images = list(figure, "values");
  if (images.empty()) return {1, 1, ColourScale::Grey};
  const int count = static_cast<int>(images.size());
  const int width = size_of(figure, "width", images.front().size());
  const int height = size_of(figure, "height", 1);
  const bool is_signed = flag(figure, "signed");

  // Vectors that are not pictures are stacked as the rows of a matrix.
  const bool stacked = height == 1;
  const int columns = stacked ? 1 : std::min(count, size_of(figure, "columns", std::ceil(std::sqrt(count))));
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
    const Json& image = list(images[i]);
    const double scale = 2 * std::max(scales[i], least_scale);
    const auto pixels = static_cast<int>(std::min(image.size(), static_cast<size_t>(width) * height));
    for (int pixel = 0; pixel < pixels; ++pixel) {
      const double value = number(image[pixel]).value_or(0);
      bitmap.fill(i % columns * pitch_x + pixel % width * zoom_x, i / columns * pitch_y + pixel / width * zoom_y,
                  zoom_x, zoom_y, is_signed ? 0.5 + value / scale : value);
    }
  }
  return bitmap;
}

void draw_images(const Json& figure, Panel& panel) {
  if (list(figure, "values").empty()) return;
  const Bitmap bitmap = image_grid(figure, 24);
  const double zoom =
      std::min(static_cast<double>(panel_width) / bitmap.width(), std::clamp(440.0 / bitmap.height(), 1.0, 3.0));
  // The thin rows of a matrix keep their height however long they are.
  const double zoom_y = size_of(figure, "height", 1) == 1 ? std::max(zoom, 1.0) : zoom;
  const Box box{0, 0, zoom * bitmap.width(), zoom_y * bitmap.height()};
  panel.drawings.emplace_back(box.right, box.bottom).picture(box, bitmap.data_uri());
}

std::vector<TextGroup> text_groups(const Json& figure, const char* key) {
  std::vector<TextGroup> groups;
  for (const auto& group : list(figure, "groups")) {
    const auto share = number(group, "share");
    groups.push_back({text(group, "name"), share ? fixed(100 * *share, 1) + "%" : "", {}});
    for (const auto& item : list(group, key)) groups.back().items.push_back(text(item));
  }
  return groups;
}

// An axis on which item i is centred at i.
Axis index_axis(std::string title, size_t count) {
  Axis axis = linear_axis(std::move(title), -0.5, count - 0.5, 12, 1);
  axis.grid = false;
  return axis;
}

void draw_heatmap(const Json& figure, Panel& panel) {
  const Json& rows = list(figure, "values");
  size_t columns = 0;
  double largest = 0;
  for (const auto& row : rows) {
    columns = std::max(columns, list(row).size());
    largest = std::max(largest, largest_magnitude(row));
  }
  if (columns == 0) return;
  if (largest == 0) largest = 1;

  // Colour follows the square root, or the many small probabilities would all look like zero.
  Bitmap cells(static_cast<int>(columns), static_cast<int>(rows.size()), ColourScale::Blues);
  for (int y = 0; y < cells.height(); ++y) {
    int x = 0;
    for (const auto& value : list(rows[y])) {
      cells.fill(x++, y, 1, 1, std::sqrt(std::max(number(value).value_or(0), 0.0) / largest));
    }
  }
  Axis down = index_axis(text(figure, "rows"), rows.size());
  std::swap(down.low, down.high);
  const Box area{56, 10, 416, 370};
  Chart chart(index_axis(text(figure, "columns"), columns), down, {500, 418}, area);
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
std::vector<Constituent> constituents(const Json& tree) {
  std::vector<Constituent> spans;
  for (const auto& span : list(tree, "spans")) {
    if (list(span).size() < 3) continue;
    const double start = number(span[0]).value_or(-1);
    const double end = number(span[1]).value_or(-1);
    if (start < 0 || end < start + 1 || end > list(tree, "words").size()) continue;
    spans.push_back({static_cast<size_t>(start), static_cast<size_t>(end), text(span[2])});
  }
  std::ranges::stable_sort(spans, {}, [](const Constituent& span) { return span.end - span.start; });
  return spans;
}

Drawing tree_drawing(const Json& tree) {
  constexpr double level_height = 32;
  const Json& words = list(tree, "words");
  const auto spans = constituents(tree);
  std::vector<double> widths;
  for (const auto& word : words) widths.push_back(std::max(30.0, text_width(text(word), 14) + 12));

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
  for (size_t i = 0; i < words.size(); ++i) drawing.label(nodes[i], text(words[i]), {"middle", ink, 14});
  for (size_t i = 0; i < spans.size(); ++i) {
    drawing.label(nodes[words.size() + i], spans[i].symbol, {"middle", series_style(0).colour, 12});
  }
  return drawing;
}

void draw_parses(const Json& figure, Panel& panel) {
  for (const auto& tree : list(figure, "trees")) {
    if (!list(tree, "words").empty()) panel.drawings.push_back(tree_drawing(tree));
  }
}

void draw_scatter(const Json& figure, Panel& panel) {
  const Json& points = list(figure, "points");
  const Json& labels = list(figure, "labels");
  std::map<std::string, Points> classes;
  Point low{HUGE_VAL, HUGE_VAL};
  Point high{-HUGE_VAL, -HUGE_VAL};
  for (size_t i = 0; i < points.size(); ++i) {
    if (list(points[i]).size() < 2 || !number(points[i][0]) || !number(points[i][1])) continue;
    const Point point{*number(points[i][0]), *number(points[i][1])};
    classes[i < labels.size() ? text(labels[i]) : ""].push_back(point);
    low = {std::min(low.x, point.x), std::min(low.y, point.y)};
    high = {std::max(high.x, point.x), std::max(high.y, point.y)};
  }
  if (classes.empty()) return;
  const auto padded_axis = [&](const char* key, double from, double to) {
    return linear_axis(text(figure, key), from - 0.04 * (to - from), to + 0.04 * (to - from));
  };
  Chart chart(padded_axis("x", low.x, high.x), padded_axis("y", low.y, high.y), 420);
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

void draw_bars(const Json& figure, Panel& panel) {
  std::vector<double> values;
  for (const auto& value : list(figure, "values")) values.push_back(number(value).value_or(0));
  if (values.empty()) return;
  const auto [low, high] = std::ranges::minmax(values);
  Chart chart(index_axis(text(figure, "x"), values.size()),
              linear_axis(text(figure, "y"), 1.05 * std::min(low, 0.0), 1.05 * std::max(high, 0.0), 5), 300);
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

std::vector<Panel> figure_panels(const Json& figures) {
  std::vector<Panel> panels;
  for (const auto& figure : list(figures)) {
    const std::string kind = text(figure, "kind");
    Panel panel{.title = text(figure, "title"), .caption = text(figure, "caption")};
    if (kind == "images") draw_images(figure, panel);
    if (kind == "words") panel.word_groups = text_groups(figure, "words");
    if (kind == "heatmap") draw_heatmap(figure, panel);
    if (kind == "sentences") panel.line_groups = text_groups(figure, "lines");
    if (kind == "parses") draw_parses(figure, panel);
    if (kind == "scatter") draw_scatter(figure, panel);
    if (kind == "bars") draw_bars(figure, panel);
    panel.wide = kind == "words" || kind == "parses";
    if (panel.drawings.empty() && panel.word_groups.empty() && panel.line_groups.empty()) continue;
    panels.push_back(std::move(panel));
  }
  return panels;
}

}  // namespace lvzoo::report

std::string lvzoo::images_png(const Json& figure) { return report::image_grid(figure, 56).png(); }
