// What `list` prints.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace lvzoo {

struct Listing {
  struct Item {
    std::string name, summary;
  };
  struct Pair {
    std::string model, inference;
    bool supported = false;
    std::optional<std::string> reason;  // why it is refused at the given sizes
  };

  std::vector<Item> models, strategies;
  std::vector<Pair> pairs;
};

}  // namespace lvzoo
