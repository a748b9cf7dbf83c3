// Named settings. Models, strategies and the trainer each declare theirs, and the command line, TOML files and
// entries such as "vimco:samples=5" all follow from those declarations.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <vector>

namespace lvzoo {

// A limit is a real number that only bounds something, such as a time, and so may be of any size.
enum class OptionType { Text, Flag, Choice, Integer, Real, Limit, Sizes };

struct Option {
  std::string name;
  std::string fallback;
  std::string help;
  std::string expects;  // completes "must be ..."
  std::function<bool(const std::string&)> accepts;
  OptionType type = OptionType::Text;

  static Option flag(std::string name, std::string help);
  static Option integer(std::string name, int64_t fallback, int64_t lowest, std::string help);
  static Option positive(std::string name, double fallback, std::string help);
  static Option non_negative(std::string name, double fallback, std::string help);
  static Option limit(std::string name, double fallback, std::string help);                    // from 0
  static Option share(std::string name, double fallback, std::string help);                    // from 0, below 1
  static Option probability(std::string name, double fallback, std::string help);              // above 0, below 1
  static Option choice(std::string name, std::vector<std::string> choices, std::string help);  // default first
  static Option sizes(std::string name, std::string fallback, std::string help);               // "200,200" or "none"
  static Option text(std::string name, std::string help);

  // Throws an InputError that names the option.
  void check(const std::string& value) const;
};

// Values by option name, without the leading dashes.
class Options {
 public:
  using Values = std::map<std::string, std::string>;

  Options() = default;
  Options(std::initializer_list<Values::value_type> values) : values_(values) {}

  const Values& values() const { return values_; }
  bool has(const std::string& name) const { return values_.contains(name); }
  void set(const std::string& name, const std::string& value) { values_[name] = value; }
  void erase(const std::string& name) { values_.erase(name); }
  // These options, with those of `stronger` on top.
  Options with(const Options& stronger) const;

  const std::string& text(const std::string& name) const;
  bool flag(const std::string& name) const { return text(name) == "true"; }
  int64_t integer(const std::string& name) const;
  double real(const std::string& name) const;
  std::vector<int64_t> sizes(const std::string& name) const;

 private:
  Values values_;
};

std::vector<std::string> split(const std::string& text, char separator);

// "; did you mean 'x'?" if a candidate is close to `word`, and otherwise nothing.
std::string suggestion(const std::string& word, const std::vector<std::string>& candidates);

}  // namespace lvzoo
