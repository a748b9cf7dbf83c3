// What the data is: the kind of each value, and apart from that, how the values of one example lie.
#pragma once

#include <array>
#include <stdexcept>
#include <string>

namespace lvzoo {

enum class ValueKind { Bit, Token };

// A vector has a fixed number of values. A sequence has a length of its own, and is padded in a batch.
enum class DataLayout { Vector, Sequence };

// The combinations that lvzoo reads: a vector of bits, and a sequence of tokens.
enum class Modality { Bits, Text };
constexpr std::array kModalities{Modality::Bits, Modality::Text};

struct ModalityTraits {
  const char* name;  // in --data-kind and in config.json
  ValueKind values;
  DataLayout layout;
};

constexpr ModalityTraits traits_of(Modality modality) {
  switch (modality) {
    case Modality::Bits:
      return {"bits", ValueKind::Bit, DataLayout::Vector};
    case Modality::Text:
      return {"text", ValueKind::Token, DataLayout::Sequence};
  }
  throw std::logic_error("unknown modality");
}

// Throws an InputError if no modality has this name.
Modality modality_named(const std::string& name);

constexpr bool is_sequence(Modality modality) { return traits_of(modality).layout == DataLayout::Sequence; }
constexpr bool has_vocabulary(Modality modality) { return traits_of(modality).values == ValueKind::Token; }

}  // namespace lvzoo
