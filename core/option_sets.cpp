#include <lvzoo/core/option_sets.h>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace lvzoo {

std::vector<Option> joined(std::initializer_list<std::vector<Option>> groups) {
  std::vector<Option> all;
  for (const auto& group : groups) all.insert(all.end(), group.begin(), group.end());
  return all;
}

const Option* find_option(const std::vector<Option>& declared, const std::string& name) {
  const auto found = std::ranges::find(declared, name, &Option::name);
  return found == declared.end() ? nullptr : &*found;
}

Options only(const Options& values, const std::vector<Option>& declared) {
  Options kept;
  for (const Option& option : declared) {
    if (values.has(option.name)) kept.set(option.name, values.text(option.name));
  }
  return kept;
}

Options completed(const Options& values, const std::vector<Option>& declared) {
  Options all;
  for (const Option& option : declared) {
    all.set(option.name, values.has(option.name) ? values.text(option.name) : option.fallback);
    option.check(all.text(option.name));
  }
  return all;
}

Option or_auto(Option option) {
  option.expects += ", or auto";
  option.accepts = [accepts = option.accepts](const std::string& value) { return value == kAuto || accepts(value); };
  return option;
}

Option with_fallback(Option option, std::string fallback) {
  option.fallback = std::move(fallback);
  return option;
}

bool same_value(const std::string& a, const std::string& b) {
  const auto number = [](const std::string& text) -> double {
    double value = NAN;
    return std::from_chars(text.data(), text.data() + text.size(), value).ptr == text.data() + text.size() ? value
                                                                                                           : NAN;
  };
  return a == b || number(a) == number(b);
}

}  // namespace lvzoo
