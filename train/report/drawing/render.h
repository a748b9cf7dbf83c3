// The layout that every page shares, and its translation to HTML.
#pragma once

#include <lvzoo/train/report/drawing/chart.h>
#include <lvzoo/train/report/drawing/table.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace lvzoo::report {

struct LegendItem {
  std::string name;
  Drawing key;
};

// A titled list of words or of lines.
struct TextGroup {
  std::string name;
  std::string share;
  std::vector<std::string> items;
};

// One figure. Whatever is left empty is not shown.
struct Panel {
  std::string title;
  std::string caption;
  std::vector<Drawing> drawings;
  std::vector<LegendItem> legend;
  std::vector<TextGroup> word_groups;
  std::vector<TextGroup> line_groups;
  bool wide = false;                  // takes a whole row
  std::string file_name;              // if it is also to be a file
  std::optional<Drawing> standalone;  // for that file, if its first drawing needs a legend there
};

// A table, then panels two to a row, then the legend and caption that they share.
struct Section {
  std::string title;
  std::vector<Panel> panels;
  std::vector<LegendItem> legend;
  std::string caption;
  Table table;
  std::vector<Drawing> row_keys;   // before the first cell of each row
  std::vector<Drawing> row_plots;  // in each row, with their axis last
  size_t plotted_column = 1;       // that they follow
  bool small = false;              // shares a row with the small sections next to it
};

struct Fact {
  std::string name;
  std::string value;
};

struct Page {
  std::string kind;
  std::string title;
  std::string lead;
  std::string command;
  std::vector<std::string> alerts;
  std::vector<Fact> facts;
  std::vector<Section> sections;
  std::string footer;
};

// All text is escaped here and nowhere else. Safe to call from several threads.
std::string render(const Page& page);
// The SVG of each panel that has a file_name.
std::map<std::string, std::string> render_plots(const Page& page);

}  // namespace lvzoo::report
