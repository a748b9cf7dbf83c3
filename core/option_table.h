#pragma once

#include <lvzoo/core/option_sets.h>

#include <algorithm>
#include <optional>
#include <type_traits>

namespace lvzoo {

// Options bound to the fields of a struct, so that each name is written once and strings go no further than parse.
template <typename Settings>
class OptionTable {
 public:
  struct Row {
    template <typename Value>
    Row(Value Settings::* field, Option declared)
        : option(std::move(declared)), read([field, name = option.name](const Options& values, Settings& settings) {
            read_into(settings.*field, values, name);
          }) {}

    // One of several named values; the first is the default.
    template <typename Value>
    Row(Value Settings::* field, const std::string& name,
        const std::vector<std::pair<std::string, std::type_identity_t<Value>>>& choices, std::string help)
        : read([=](const Options& values, Settings& settings) {
            settings.*field =
                std::ranges::find(choices, values.text(name), &std::pair<std::string, Value>::first)->second;
          }) {
      std::vector<std::string> names;
      names.reserve(choices.size());
      for (const auto& choice : choices) names.push_back(choice.first);
      option = Option::choice(name, names, std::move(help));
    }

    Option option;
    std::function<void(const Options&, Settings&)> read;
  };

  OptionTable(std::initializer_list<Row> rows) : rows_(rows) {}

  std::vector<Option> options() const {
    std::vector<Option> all;
    all.reserve(rows_.size());
    for (const Row& row : rows_) all.push_back(row.option);
    return all;
  }

  // An option that `values` lacks takes its default. A bad value throws an InputError.
  Settings parse(const Options& values) const {
    const Options all = completed(values, options());
    Settings settings{};
    for (const Row& row : rows_) row.read(all, settings);
    return settings;
  }

 private:
  static void read_into(bool& field, const Options& values, const std::string& name) { field = values.flag(name); }
  static void read_into(int64_t& field, const Options& values, const std::string& name) {
    field = values.integer(name);
  }
  static void read_into(std::optional<int64_t>& field, const Options& values, const std::string& name) {
    if (values.text(name) != kAuto) field = values.integer(name);
  }
  static void read_into(double& field, const Options& values, const std::string& name) { field = values.real(name); }
  static void read_into(std::string& field, const Options& values, const std::string& name) {
    field = values.text(name);
  }
  static void read_into(std::vector<int64_t>& field, const Options& values, const std::string& name) {
    field = values.sizes(name);
  }

  std::vector<Row> rows_;
};

}  // namespace lvzoo
