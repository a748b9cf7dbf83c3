// Examples as read from one file, stored compactly. Nothing in this folder depends on LibTorch.
#pragma once

#include <lvzoo/models/support/modality.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace lvzoo {

// Class labels, which only ever score a clustering or a tagging.
struct Labels {
  std::vector<int32_t> ids;  // indices into `names`; empty when there are no labels, -1 where one is missing
  std::vector<std::string> names;
};

struct Dataset {
  std::string name;  // the path as typed or a built-in name, for messages
  Modality modality = Modality::Bits;
  std::vector<int64_t> lines;  // per example: the line where it starts, from 1 (its position, in a binary file)
  Labels labels;               // per example
  // Mean -log p(x) under the model that generated a built-in set.
  std::optional<double> true_nll;

  // Bits.
  int64_t width = 0;
  int64_t image_width = 0;      // pixels per row when the examples are pictures, else 0
  std::vector<uint8_t> levels;  // [examples, width]: 0 is off, 255 is on, and anything between is grey
  bool grey = false;            // whether any level lies between

  // Text. Sentence i is tokens[offsets[i]] up to tokens[offsets[i + 1]]: never empty, and with no end symbol.
  std::vector<std::string> words;  // the distinct words of this file
  std::vector<int32_t> tokens;     // indices into `words`
  std::vector<int64_t> offsets{0};
  Labels tags;  // per token
  // Per sentence, where the true trees are known: the [start, end) spans of two words or more. Empty for files.
  std::vector<std::vector<std::pair<int32_t, int32_t>>> brackets;

  int64_t size() const { return static_cast<int64_t>(lines.size()); }
  int64_t length(int64_t example) const { return offsets[example + 1] - offsets[example]; }

  // The given examples, in the given order.
  Dataset select(std::span<const int64_t> examples) const;

  // A digest of the examples alone, in hex: the same for every way of saving them, on every machine.
  std::string hash() const;
};

}  // namespace lvzoo
