// Tolerant reading of documents in which any key may be null or absent, and the printing of their numbers.
#pragma once

#include <lvzoo/train/store/files.h>

#include <fmt/format.h>

#include <cmath>
#include <optional>
#include <string>

namespace lvzoo::report {

inline const Json& field(const Json& object, const char* key) {
  static const Json absent;
  const auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

const Json& list(Json&& value) = delete;  // the result would dangle
inline const Json& list(const Json& value) {
  static const Json empty = Json::array();
  return value.is_array() ? value : empty;
}
inline const Json& list(const Json& object, const char* key) { return list(field(object, key)); }

inline std::optional<double> number(const Json& value) {
  if (!value.is_number()) return std::nullopt;
  const auto result = value.get<double>();
  return std::isfinite(result) ? std::optional(result) : std::nullopt;
}
inline std::optional<double> number(const Json& object, const char* key) { return number(field(object, key)); }

// A string as it is, a number as JSON writes it, and nothing for a missing figure.
inline std::string text(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  return value.is_boolean() || number(value) ? value.dump() : "";
}
inline std::string text(const Json& object, const char* key) { return text(field(object, key)); }

inline bool flag(const Json& object, const char* key) { return field(object, key) == true; }

// Three significant digits, for figures that span decades.
inline std::string compact(std::optional<double> value) {
  if (!value) return "";
  const double size = std::abs(*value);
  if (size == 0) return "0";
  if (size >= 1e5 || size < 1e-3) return fmt::format("{:.2e}", *value);
  return fmt::format("{:.{}f}", *value, std::max(0, 2 - static_cast<int>(std::floor(std::log10(size)))));
}

inline std::string fixed(std::optional<double> value, int decimals) {
  if (!value) return "";
  if (std::abs(*value) < 0.5 * std::pow(10, -decimals)) value = 0;  // never "-0.00"
  return std::abs(*value) < 1e7 ? fmt::format("{:.{}f}", *value, decimals) : compact(value);
}

// A whole number with its thousands separated.
inline std::string whole(std::optional<double> value) {
  if (!value) return "";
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
