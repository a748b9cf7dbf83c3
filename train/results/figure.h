// A picture of what a model learned, as data that a report can draw.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace lvzoo {

struct Figure {
  using Matrix = std::vector<std::vector<double>>;

  struct Images {
    Matrix values;  // [image][pixel]: levels from 0 to 1, or weights about 0 if `is_signed`
    int64_t width = 1;
    int64_t height = 1;
    int64_t columns = 1;
    bool is_signed = false;
  };
  struct Group {
    std::string name;
    std::vector<std::string> items;
  };
  struct Words {
    std::vector<Group> groups;
  };
  struct Sentences {
    std::vector<Group> groups;
  };
  struct Heatmap {
    Matrix values;  // from 0 to 1
    std::string row_title, column_title;
  };
  struct Parse {
    std::vector<std::string> words;
    std::vector<std::array<int64_t, 3>> spans;  // start, exclusive end, symbol
  };
  struct Parses {
    std::vector<Parse> trees;
  };
  struct Scatter {
    Matrix points;                    // [point][x, y]
    std::vector<std::string> labels;  // one for each point, or none
    std::string x_title, y_title;
  };
  struct Bars {
    std::vector<double> values;
    std::string x_title, y_title;
  };

  std::string title;
  std::string caption;
  std::variant<Images, Words, Sentences, Heatmap, Parses, Scatter, Bars> content;
};

}  // namespace lvzoo
