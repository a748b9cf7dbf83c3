// The JSON form of every record in this folder. Each key is written once, for both directions.
#pragma once

#include <lvzoo/train/results/audit.h>
#include <lvzoo/train/results/comparison.h>

#include <nlohmann/json.hpp>

#include <variant>

namespace lvzoo {

using Json = nlohmann::ordered_json;

// A number that is not finite becomes null, and is read back as NaN.
template <typename Record>
Json serialized(const Record& record);

template <typename... Records>
Json serialized(const std::variant<Records...>& one) {
  return std::visit([](const auto& record) { return serialized(record); }, one);
}

// Throws a Json::exception or an InputError if a key is missing or holds the wrong thing.
template <typename Record>
Record deserialized(const Json& json);

inline Json finite_or_null(double value) { return std::isfinite(value) ? Json(value) : Json(); }

}  // namespace lvzoo
