// What the data is: the kind of each value, and apart from that, how the values of one example lie.
#pragma once

#include <array>
#include <cmath>
#include <compare>
#include <string>
#include <vector>

namespace lvzoo {

// A token is a word of the one vocabulary. A class is one of the levels of its own column. Mixed is no kind of value,
// but of a table whose columns differ in theirs. A tensor has any shape and type, and only its model knows what it
// means.
enum class ValueKind { Token, Bit, Real, Count, Class, Mixed, Tensor };

struct ValueTraits {
  const char *singular, *plural;
  std::string_view emission;         // the built-in one, as --emission and --column-types name it
  bool is_quantity = false;          // whether a mean and a scale describe it, and not frequencies
  bool (*admits)(double) = nullptr;  // where not every number is such a value
  const char* rule = "";             // completes "is not ..."
};

// In the order of ValueKind.
inline constexpr std::array kValueTraits{
    ValueTraits{"token", "tokens"},
    ValueTraits{"bit", "bits", "bernoulli", false, [](double x) { return x == 0 || x == 1; }, "0 or 1"},
    ValueTraits{"real", "reals", "gaussian", true},
    ValueTraits{"count", "counts", "poisson", true, [](double x) { return x >= 0 && x == std::floor(x); },
                "a whole number from 0"},
    ValueTraits{"class", "classes", "categorical"},
    ValueTraits{"mixed", "mixed columns"},
    ValueTraits{"tensor", "tensors", "", true}};

constexpr const ValueTraits& traits_of(ValueKind kind) { return kValueTraits.at(static_cast<size_t>(kind)); }

// A vector has a fixed number of values. A sequence has a length of its own, and is padded in a batch.
enum class DataLayout { Vector, Sequence };

// Text has one token at each position, and the other sequences have a vector.
struct Modality {
  ValueKind values;
  DataLayout layout = DataLayout::Vector;

  static const Modality Bits, Text, Reals, Counts, Classes;  // NOLINT(readability-identifier-naming): as an enum's

  auto operator<=>(const Modality&) const = default;
};
inline constexpr Modality Modality::Bits{ValueKind::Bit}, Modality::Text{ValueKind::Token, DataLayout::Sequence},
    Modality::Reals{ValueKind::Real}, Modality::Counts{ValueKind::Count}, Modality::Classes{ValueKind::Class};

constexpr Modality sequences_of(ValueKind values) { return {values, DataLayout::Sequence}; }
// Text, and then every kind of column in each of these layouts.
std::vector<Modality> every_modality(const std::vector<DataLayout>& layouts);

// As in config.json: "text", "reals", "real sequences", ...
std::string name_of(Modality modality);
// Throws an InputError if no modality has this name.
Modality modality_named(const std::string& name);

constexpr bool is_sequence(Modality modality) { return modality.layout == DataLayout::Sequence; }
constexpr bool has_vocabulary(Modality modality) { return modality.values == ValueKind::Token; }
constexpr bool is_tensor(Modality modality) { return modality.values == ValueKind::Tensor; }
// Whether it is held in Dataset::columns. Vectors of bits and text are packed more tightly.
constexpr bool has_typed_columns(Modality modality) {
  return modality != Modality::Bits && modality != Modality::Text && !is_tensor(modality);
}

}  // namespace lvzoo
