#include <lvzoo/core/error.h>
#include <lvzoo/core/option_sets.h>
#include <lvzoo/train/comparison/grid.h>
#include <lvzoo/train/store/files.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

void check_variation(const Variation& variation) {
  const auto& [option, values] = variation;
  const auto refuse = [&](const std::string& cause) { throw InputError(fmt::format("--vary {}: {}", option, cause)); };
  if (option == "inference") refuse("list the strategies in --inference");
  if (option == "seed" || option == "seeds") refuse("every row gets the same seeds; see --seeds");
  if (option == "fold") refuse("see --folds");
  if (option == "threads" || option == "device")
    refuse("all runs must have the same, or their times would not compare");
  if (values.empty()) refuse("give the values after the option, as in --vary components 4 7 10");
  for (auto value = values.begin(); value != values.end(); ++value) {
    if (std::any_of(values.begin(), value, [&](const std::string& other) { return same_value(other, *value); }))
      refuse(fmt::format("'{}' is there twice", *value));
  }
}

}  // namespace

Option vary_option() {
  return Option::text(
      "vary", "an option and its values to cross with the entries, as in --vary components 4 7 10; may be repeated");
}

Grid parse_grid(const std::string& text) {
  if (text.empty()) return {};
  Grid grid;
  try {
    const Json json = Json::parse(text);
    for (const auto& [option, values] : json.get_ref<const Json::object_t&>())
      check_variation(grid.emplace_back(Variation{option, values.get<std::vector<std::string>>()}));
  } catch (const Json::exception&) {
    throw InputError(R"(vary must give lists of values by option, as in {"components": ["4", "7"]})");
  }
  return grid;
}

std::string grid_text(const Grid& grid) {
  Json json = Json::object();
  for (const auto& [option, values] : grid) json[option] = values;
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Grid with_folds(Grid grid, int64_t folds) {
  if (folds > 0) grid.push_back({"fold", {}});
  for (int64_t number = 1; number <= folds; ++number)
    grid.back().values.push_back(fmt::format("{}of{}", number, folds));
  return grid;
}

std::vector<Options> cells_of(const Grid& grid) {
  const auto data = std::ranges::find(grid, "data", &Variation::option);
  const auto follows_data = [&](const Variation& variation) {
    return data != grid.end() && (variation.option == "valid" || variation.option == "test");
  };
  for (const Variation& variation : grid) {
    if (follows_data(variation) && variation.values.size() != data->values.size())
      throw InputError(fmt::format("--vary {} needs one file for each of the {} in --vary data", variation.option,
                                   data->values.size()));
  }
  constexpr size_t kMostCells = 10'000;
  std::vector<Options> cells(1);
  for (const Variation& variation : grid) {
    if (follows_data(variation)) continue;
    if (cells.size() * variation.values.size() > kMostCells)
      throw InputError(fmt::format("--vary makes more than {} combinations", kMostCells));
    std::vector<Options> crossed;
    for (const Options& cell : cells) {
      for (size_t i = 0; i < variation.values.size(); ++i) {
        Options& next = crossed.emplace_back(cell);
        for (const Variation& other : grid) {
          if (&other == &variation || (variation.option == "data" && follows_data(other)))
            next.set(other.option, other.values[i]);
        }
      }
    }
    cells = std::move(crossed);
  }
  return cells;
}

}  // namespace lvzoo
