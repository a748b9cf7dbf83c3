#include <lvzoo/core/error.h>
#include <lvzoo/train/cli/config_file.h>
#include <lvzoo/train/comparison/grid.h>
#include <lvzoo/train/store/files.h>

#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <algorithm>

namespace lvzoo {
namespace {

class ConfigFile {
 public:
  ConfigFile(const std::string& path, const std::vector<std::string>& known) : path_(path), known_(known) {}

  Options read() {
    try {
      add(toml::parse(read_file(path_)));
    } catch (const toml::parse_error& error) {
      refuse(error.source().begin.line,
             fmt::format("{}\nThe file must be TOML, with text in quotes, as in model = \"sbn\"", error.description()));
    }
    return options_;
  }

 private:
  [[noreturn]] void refuse(int64_t line, const std::string& cause) const {
    throw InputError(fmt::format("{}:{}: {}", path_, line, cause));
  }

  void add(const toml::table& table) {
    for (const auto& [key, value] : table) {
      if (key.str() == vary_option().name && std::ranges::count(known_, key.str()) > 0) {
        add_grid(value);
      } else if (value.is_table()) {
        add(*value.as_table());
      } else {
        add(key, value);
      }
    }
  }

  void add_grid(const toml::node& table) {
    const auto require = [&](bool holds, const toml::node& node) {
      if (!holds)
        refuse(node.source().begin.line, "vary takes a list for each option, as in vary.components = [4, 7, 10]");
    };
    require(table.is_table(), table);
    Grid grid;
    for (const auto& [key, values] : *table.as_table()) {
      require(values.is_array(), values);
      Variation& variation = grid.emplace_back(Variation{option_name(key)});
      for (const toml::node& value : *values.as_array())
        variation.values.push_back(as_flag_value(value, variation.option));
    }
    options_.set(vary_option().name, grid_text(grid));
  }

  static std::string option_name(const toml::key& key) {
    std::string name(key.str());
    std::ranges::replace(name, '_', '-');
    return name;
  }

  void add(const toml::key& key, const toml::node& value) {
    const int64_t line = key.source().begin.line;
    const std::string name = option_name(key);
    if (std::ranges::count(known_, name) == 0) {
      refuse(line, fmt::format("unknown option '{}'{}", key.str(), suggestion(name, known_)));
    }
    if (const auto [other, is_new] = lines_.emplace(name, line); !is_new) {
      refuse(std::max(line, other->second),
             fmt::format("'{0}' is also set on line {1}. Tables only group keys; to set it for one strategy, write "
                         "inference = \"STRATEGY:{0}=VALUE\"",
                         name, std::min(line, other->second)));
    }
    options_.set(name, as_flag_value(value, name));
  }

  std::string as_flag_value(const toml::node& value, const std::string& name) const {
    if (const auto* text = value.as_string()) return text->get();
    if (const auto* truth = value.as_boolean()) return fmt::to_string(truth->get());
    if (const auto* whole = value.as_integer()) return fmt::to_string(whole->get());
    if (const auto* real = value.as_floating_point()) return fmt::to_string(real->get());
    if (!value.is_array()) {
      refuse(value.source().begin.line, fmt::format("'{}' must be text, a number, true, false or a list", name));
    }
    std::vector<std::string> items;
    for (const toml::node& item : *value.as_array()) items.push_back(as_flag_value(item, name));
    return fmt::to_string(fmt::join(items, ","));
  }

  const std::string& path_;
  const std::vector<std::string>& known_;
  Options options_;
  std::map<std::string, int64_t> lines_;
};

}  // namespace

Options read_config_file(const std::string& path, const std::vector<std::string>& known) {
  return ConfigFile(path, known).read();
}

}  // namespace lvzoo
