// Numbers as reports print them. One that is absent or not finite prints as nothing.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

namespace lvzoo::report {

inline std::optional<double> finite(std::optional<double> value) {
  return value && std::isfinite(*value) ? value : std::nullopt;
}

// Three significant digits, for numbers that span decades.
inline std::string compact(std::optional<double> value) {
  if (!finite(value)) return "";
  const double size = std::abs(*value);
  if (size == 0) return "0";
  if (size >= 1e5 || size < 1e-3) return fmt::format("{:.2e}", *value);
  return fmt::format("{:.{}f}", *value, std::max(0, 2 - static_cast<int>(std::floor(std::log10(size)))));
}

inline std::string fixed(std::optional<double> value, int decimals) {
  if (!finite(value)) return "";
  if (std::abs(*value) < 0.5 * std::pow(10, -decimals)) value = 0;  // never "-0.00"
  return std::abs(*value) < 1e7 ? fmt::format("{:.{}f}", *value, decimals) : compact(value);
}

// A sum over all the data, such as a BIC, of which small differences matter however large it is.
inline std::string in_full(std::optional<double> value) { return finite(value) ? fmt::format("{:.2f}", *value) : ""; }

// Values with the same decimals: four digits of the largest, and more where that tells two apart or `step` matters.
inline std::vector<std::string> distinguishing(const std::vector<double>& values, double step = INFINITY) {
  constexpr double kFinest = 1e-12;
  std::vector<double> sorted = values;
  std::erase_if(sorted, [](double value) { return !std::isfinite(value); });
  std::ranges::sort(sorted);
  const double largest = sorted.empty() ? 0 : std::max(-sorted.front(), sorted.back());
  step = std::min(step, 1e-3 * largest);
  const double least_gap = 1e-3 * step;
  for (size_t i = 1; i < sorted.size(); ++i) {
    if (const double gap = sorted[i] - sorted[i - 1]; gap > least_gap) step = std::min(step, gap);
  }
  step = std::max(step, kFinest * largest);
  const auto digits_for = [&](double unit) { return static_cast<int>(std::ceil(std::log10(unit / step) - 1e-9)); };
  std::vector<std::string> texts;
  for (const double value : values) {
    if (!std::isfinite(value) || largest == 0) {
      texts.push_back(fmt::to_string(value == 0 ? 0 : value));
    } else if (largest < 1e-4 || largest > 1e15) {
      texts.push_back(fmt::format("{:.{}e}", value, digits_for(largest)));
    } else {
      const int decimals = std::max(0, digits_for(1));
      texts.push_back(fmt::format("{:.{}f}", std::abs(value) < 0.5 * std::pow(10, -decimals) ? 0 : value, decimals));
    }
  }
  return texts;
}

// A whole number with its thousands separated.
inline std::string whole(std::optional<double> value) {
  if (!finite(value)) return "";
  std::string digits = fmt::format("{:.0f}", std::abs(*value));
  for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, ",");
  return *value < 0 ? "-" + digits : digits;
}

inline std::string counted(double count, const char* noun) {
  return fmt::format("{} {}{}", whole(count), noun, count == 1 ? "" : "s");
}

inline std::string plus_minus(const std::string& value, const std::string& error) {
  return value.empty() || error.empty() ? value : value + " ± " + error;
}

}  // namespace lvzoo::report
