// What is known of the data when a model is built.
#pragma once

#include <lvzoo/core/modality.h>
#include <lvzoo/core/types.h>

#include <optional>

namespace lvzoo {

struct EmissionSpec;

struct DataShape {
  Modality modality = Modality::Bits;
  int64_t size = 0;            // values in a vector, or words in the vocabulary
  std::optional<int64_t> end;  // the word that ends a sentence
  // [size]: how often each bit is on, or each word's share of the tokens; never 0 or 1. For classes, each level's share
  // of its column, [size, levels], which is 0 only past the column's last level.
  Tensor frequency;
  Tensor mean, scale;    // of each column of reals or counts, [size] in float64; the scale is never 0
  Tensor sample;         // for typed columns, some training vectors [n, size] in float64, with NaN where missing
  Tensor whole_sample;   // the same before a start takes a few of them for itself
  int64_t examples = 0;  // in the training set
  int64_t tokens = 0;    // in the training set, ends included
  int64_t labels = 0;    // under --supervised, the first this many components or states have a label
  std::shared_ptr<const EmissionSpec> emission;  // that --emission chose; null for the tables of bits and of text

  // Mixed columns are described by one shape for each kind among them. `places` says where a group's columns lie.
  std::vector<DataShape> groups;
  std::vector<int64_t> places;

  Tensor input_mean, input_scale;  // of Batch::inputs, [inputs] in float64; undefined if there are none
  Tensor input_reach;              // the greatest distance of each from its mean, in standard units
  Tensor input_is_bit;

  // These have every value equally frequent, as when only the sizes are known.
  static DataShape bits(int64_t width) { return of(Modality::Bits, width, std::nullopt); }
  static DataShape text(int64_t words, std::optional<int64_t> end) { return of(Modality::Text, words, end); }
  static DataShape of(Modality modality, int64_t size, std::optional<int64_t> end);
  // `levels` has a number for each column, which matters only for classes.
  static DataShape of_columns(DataLayout layout, const std::vector<ValueKind>& kinds,
                              const std::vector<int64_t>& levels);

  // Takes the statistics and the sample from typed columns [rows, size] in float64, with NaN where one is missing.
  void describe_columns(const Tensor& all);
  void describe_inputs(const Tensor& all);
  // A centre and a scale for each input. Bits keep their scale, since a rare one would be huge in standard units.
  std::pair<Tensor, Tensor> input_units_for_nets() const;
  // What a net subtracts from bits that are on this often in the training data.
  Tensor centre_of_bits(const Tensor& share_on) const;
  // One scale for all the bits of a step, which gives sparse ones a mean square of 1.
  Tensor scale_of_bits() const { return (frequency * (1 - frequency)).mean().sqrt().expand_as(frequency); }

  // `groups`, or else this shape as the only one.
  std::vector<DataShape> each_group() const;
  ValueKind values() const { return modality.values; }
  int64_t inputs() const { return input_mean.defined() ? input_mean.size(0) : 0; }
  // The values in one example, of which a sequence has `length`.
  int64_t values_in(int64_t length) const {
    return (is_sequence(modality) ? length : 1) * (has_vocabulary(modality) ? 1 : size);
  }
};

// Text such as letters or DNA, whose every symbol is common. It is fitted as a table is.
inline bool has_few_symbols(const DataShape& shape) {
  constexpr int64_t kMostSymbols = 100;
  return has_vocabulary(shape.modality) && shape.size <= kMostSymbols;
}

}  // namespace lvzoo
