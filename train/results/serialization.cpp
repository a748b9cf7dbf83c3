#include <lvzoo/core/error.h>
#include <lvzoo/train/results/keys.h>
#include <lvzoo/train/results/serialization.h>

#include <algorithm>
#include <array>

namespace lvzoo {
namespace {

template <typename Value>
constexpr bool kIsList = false;
template <typename Item>
constexpr bool kIsList<std::vector<Item>> = true;

template <typename Value>
constexpr bool kIsNamed = false;
template <typename Item>
constexpr bool kIsNamed<Named<Item>> = true;

struct JsonWriter {
  template <typename Value>
  void operator()(const char* key, const Value& value) {
    json[key] = serialized(value);
  }
  template <typename Value>
  void operator()(const char* key, const std::optional<Value>& value) {
    if (value) (*this)(key, *value);
  }
  template <typename Value>
  void nullable(const char* key, const std::optional<Value>& value) {
    json[key] = value ? serialized(*value) : Json();
  }
  void named(const char* key, bool value, const char* yes, const char* no) { json[key] = value ? yes : no; }

  Json json = Json::object();
};

struct JsonReader {
  template <typename Value>
  void operator()(const char* key, Value& value) const {
    value = deserialized<Value>(json.at(key));
  }
  template <typename Value>
  void operator()(const char* key, std::optional<Value>& value) const {
    if (json.contains(key)) (*this)(key, value.emplace());
  }
  template <typename Value>
  void nullable(const char* key, std::optional<Value>& value) const {
    if (!json.value(key, Json()).is_null()) (*this)(key, value);
  }
  void named(const char* key, bool& value, const char* yes, const char* no) const {
    value = json.at(key) == yes;
    if (!value && json.at(key) != no) throw InputError("unknown value " + json.at(key).dump());
  }

  const Json& json;
};

}  // namespace

template <typename Record>
Json serialized(const Record& record) {
  if constexpr (std::is_floating_point_v<Record>) {
    return finite_or_null(record);
  } else if constexpr (std::is_enum_v<Record>) {
    return value_names(record).at(static_cast<size_t>(record));
  } else if constexpr (kIsNamed<Record>) {
    Json::object_t object;
    object.reserve(record.size());
    for (const auto& [name, value] : record) object.emplace_back(name, serialized(value));
    return object;
  } else if constexpr (kIsList<Record>) {
    Json list = Json::array();
    for (const auto& item : record) list.push_back(serialized(item));
    return list;
  } else if constexpr (std::is_aggregate_v<Record>) {
    JsonWriter writer;
    Record copy = record;
    fields(copy, writer);
    return std::move(writer.json);
  } else {
    return record;
  }
}

template <typename Record>
Record deserialized(const Json& json) {
  Record record{};
  if constexpr (std::is_floating_point_v<Record>) {
    record = json.is_null() ? NAN : json.get<double>();
  } else if constexpr (std::is_enum_v<Record>) {
    const auto names = value_names(record);
    const auto found = std::ranges::find(names, json.get<std::string>());
    if (found == names.end()) throw InputError("unknown value " + json.dump());
    record = static_cast<Record>(found - names.begin());
  } else if constexpr (kIsNamed<Record>) {
    for (const auto& [name, value] : json.get_ref<const Json::object_t&>())
      record.emplace_back(name, deserialized<typename Record::value_type::second_type>(value));
  } else if constexpr (kIsList<Record>) {
    for (const Json& item : json.get_ref<const Json::array_t&>())
      record.push_back(deserialized<typename Record::value_type>(item));
  } else if constexpr (std::is_aggregate_v<Record>) {
    const JsonReader reader{json};
    fields(record, reader);
  } else {
    record = json.get<Record>();
  }
  return record;
}

template Json serialized(const NllKind&);
template Json serialized(const Verdict&);
template Json serialized(const Score&);
template Json serialized(const NllBracket&);
template Json serialized(const EpochRecord&);
template Json serialized(const Progress&);
template Json serialized(const RunResult&);
template Json serialized(const ComparisonResult&);
template Json serialized(const AuditResult&);
template Json serialized(const RateSearch&);
template Json serialized(const Listing&);
template Json serialized(const Curve&);
template Json serialized(const Named<double>&);
template Json serialized(const Named<Named<double>>&);
template RateSearch deserialized(const Json&);
template EpochRecord deserialized(const Json&);
template Progress deserialized(const Json&);
template RunResult deserialized(const Json&);

}  // namespace lvzoo
