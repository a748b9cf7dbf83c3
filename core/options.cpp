#include <lvzoo/core/error.h>
#include <lvzoo/core/options.h>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>
#include <optional>

namespace lvzoo {
namespace {

constexpr size_t kMostLayers = 64;
constexpr int64_t kLargestInteger = 4'294'967'295;

template <typename Number>
std::optional<Number> parse(const std::string& text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

bool is_integer_from(const std::string& text, int64_t lowest) {
  const auto value = parse<int64_t>(text);
  return value && *value >= lowest && *value <= kLargestInteger;
}

Option real_option(std::string name, double fallback, std::string help, std::string expects, bool (*within)(double)) {
  return {std::move(name),
          fmt::format("{}", fallback),
          std::move(help),
          std::move(expects),
          [within](const std::string& text) {
            const auto value = parse<double>(text);
            return value && std::isfinite(*value) && within(*value);
          },
          OptionType::Real};
}

size_t edit_distance(const std::string& from, const std::string& to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t substituted = diagonal + (std::tolower(static_cast<unsigned char>(letter)) == to[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({substituted, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

Option Option::flag(std::string name, std::string help) {
  Option option = choice(std::move(name), {"false", "true"}, std::move(help));
  option.type = OptionType::Flag;
  return option;
}

Option Option::integer(std::string name, int64_t fallback, int64_t lowest, std::string help) {
  return {std::move(name),
          std::to_string(fallback),
          std::move(help),
          fmt::format("a whole number from {} to {}", lowest, kLargestInteger),
          [lowest](const std::string& text) { return is_integer_from(text, lowest); },
          OptionType::Integer};
}

Option Option::positive(std::string name, double fallback, std::string help) {
  return real_option(std::move(name), fallback, std::move(help), "a number above 0", [](double x) { return x > 0; });
}

Option Option::non_negative(std::string name, double fallback, std::string help) {
  return real_option(std::move(name), fallback, std::move(help), "0 or more", [](double x) { return x >= 0; });
}

Option Option::limit(std::string name, double fallback, std::string help) {
  Option option = non_negative(std::move(name), fallback, std::move(help));
  option.type = OptionType::Limit;
  return option;
}

Option Option::share(std::string name, double fallback, std::string help) {
  return real_option(std::move(name), fallback, std::move(help), "at least 0 and below 1",
                     [](double x) { return x >= 0 && x < 1; });
}

Option Option::probability(std::string name, double fallback, std::string help) {
  return real_option(std::move(name), fallback, std::move(help), "above 0 and below 1",
                     [](double x) { return x > 0 && x < 1; });
}

Option Option::choice(std::string name, std::vector<std::string> choices, std::string help) {
  std::string fallback = choices.front();
  std::string expects = fmt::format("one of {}", fmt::join(choices, ", "));
  return {std::move(name),
          std::move(fallback),
          std::move(help),
          std::move(expects),
          [choices = std::move(choices)](const std::string& text) { return std::ranges::count(choices, text) > 0; },
          OptionType::Choice};
}

Option Option::sizes(std::string name, std::string fallback, std::string help) {
  return {std::move(name),
          std::move(fallback),
          std::move(help),
          fmt::format("up to {} positive sizes, as in 200,200", kMostLayers),
          [](const std::string& text) {
            const auto parts = split(text, ',');
            const auto is_size = [](const std::string& part) { return is_integer_from(part, 1); };
            return text == "none" || (parts.size() <= kMostLayers && std::ranges::all_of(parts, is_size));
          },
          OptionType::Sizes};
}

Option Option::text(std::string name, std::string help) {
  return {std::move(name), "", std::move(help), "text", [](const std::string&) { return true; }};
}

void Option::check(const std::string& value) const {
  if (!accepts(value)) throw InputError(fmt::format("--{} must be {}, not '{}'", name, expects, value));
}

Options Options::with(const Options& stronger) const {
  Options merged = stronger;
  merged.values_.insert(values_.begin(), values_.end());
  return merged;
}

const std::string& Options::text(const std::string& name) const {
  const auto found = values_.find(name);
  if (found == values_.end()) throw std::logic_error(fmt::format("the option '{}' was never declared", name));
  return found->second;
}

int64_t Options::integer(const std::string& name) const { return parse<int64_t>(text(name)).value(); }

double Options::real(const std::string& name) const { return parse<double>(text(name)).value(); }

std::vector<int64_t> Options::sizes(const std::string& name) const {
  std::vector<int64_t> sizes;
  if (text(name) == "none") return sizes;
  for (const auto& part : split(text(name), ',')) sizes.push_back(parse<int64_t>(part).value());
  return sizes;
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts(1);
  for (const char letter : text) {
    if (letter == separator) {
      parts.emplace_back();
    } else {
      parts.back() += letter;
    }
  }
  return parts;
}

std::string suggestion(const std::string& word, const std::vector<std::string>& candidates) {
  const auto distance = [&](const std::string& candidate) { return edit_distance(word, candidate); };
  const auto nearest = std::ranges::min_element(candidates, {}, distance);
  if (nearest == candidates.end() || distance(*nearest) > std::max<size_t>(2, word.size() / 3)) return "";
  return fmt::format("; did you mean '{}'?", *nearest);
}

}  // namespace lvzoo
