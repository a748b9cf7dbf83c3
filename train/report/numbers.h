// Numbers as reports print them. One that is absent or not finite prints as nothing.
#pragma once

#include <fmt/format.h>

#include <cmath>
#include <optional>
#include <string>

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
