// --vary: the combinations of options that a comparison crosses with its entries.
#pragma once

#include <lvzoo/core/options.h>

namespace lvzoo {

// Its value is a JSON object from options to lists of values, such as {"components": ["4", "7"]}.
Option vary_option();

struct Variation {
  std::string option;
  std::vector<std::string> values;
};
using Grid = std::vector<Variation>;

// Throws an InputError if the text is no grid, or names an option that cannot vary.
Grid parse_grid(const std::string& text);
std::string grid_text(const Grid& grid);

// With --fold varied too, unless `folds` is 0.
Grid with_folds(Grid grid, int64_t folds);

// Every combination of values; one with nothing in it for an empty grid. If --data varies, the values of --valid and
// --test go with its values by position.
std::vector<Options> cells_of(const Grid& grid);

}  // namespace lvzoo
