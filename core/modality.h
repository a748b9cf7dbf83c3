// What the data is: the kind of each value, and apart from that, how the values of one example lie.
#pragma once

#include <array>
#include <stdexcept>
#include <string>

namespace lvzoo {

// A token is a word of the one vocabulary. A class is one of the levels of its own column.
enum class ValueKind { Bit, Token, Real, Count, Class };

// A vector has a fixed number of values. A sequence has a length of its own, and is padded in a batch.
enum class DataLayout { Vector, Sequence };

// The combinations that lvzoo reads. Text has one token at each position, and the other sequences have a vector.
enum class Modality { Bits, Text, Reals, Counts, Classes, BitSequence, RealSequence, CountSequence, ClassSequence };
constexpr std::array kModalities{Modality::Bits,         Modality::Text,          Modality::Reals,
                                 Modality::Counts,       Modality::Classes,       Modality::BitSequence,
                                 Modality::RealSequence, Modality::CountSequence, Modality::ClassSequence};

struct ModalityTraits {
  const char* name;  // in config.json
  ValueKind values;
  DataLayout layout;
};

constexpr ModalityTraits traits_of(Modality modality) {
  switch (modality) {
    case Modality::Bits:
      return {"bits", ValueKind::Bit, DataLayout::Vector};
    case Modality::Text:
      return {"text", ValueKind::Token, DataLayout::Sequence};
    case Modality::Reals:
      return {"reals", ValueKind::Real, DataLayout::Vector};
    case Modality::Counts:
      return {"counts", ValueKind::Count, DataLayout::Vector};
    case Modality::Classes:
      return {"classes", ValueKind::Class, DataLayout::Vector};
    case Modality::BitSequence:
      return {"bit sequences", ValueKind::Bit, DataLayout::Sequence};
    case Modality::RealSequence:
      return {"real sequences", ValueKind::Real, DataLayout::Sequence};
    case Modality::CountSequence:
      return {"count sequences", ValueKind::Count, DataLayout::Sequence};
    case Modality::ClassSequence:
      return {"class sequences", ValueKind::Class, DataLayout::Sequence};
  }
  throw std::logic_error("unknown modality");
}

// Throws an InputError if no modality has this name.
Modality modality_named(const std::string& name);

constexpr bool is_sequence(Modality modality) { return traits_of(modality).layout == DataLayout::Sequence; }
constexpr bool has_vocabulary(Modality modality) { return traits_of(modality).values == ValueKind::Token; }
// Whether it is read as the columns of a table under --emission, and held in Dataset::values.
constexpr bool has_typed_columns(Modality modality) { return modality != Modality::Bits && modality != Modality::Text; }

}  // namespace lvzoo
