// What a model sees of the data.
#pragma once

#include <lvzoo/core/modality.h>

#include <torch/torch.h>

#include <optional>

namespace lvzoo {

using torch::Tensor;

struct EmissionSpec;

// What is known of the data when a model is built.
struct DataShape {
  Modality modality = Modality::Bits;
  int64_t size = 0;            // values in a vector, or words in the vocabulary
  std::optional<int64_t> end;  // the word that ends a sentence
  // [size]: how often each bit is on, or each word's share of the tokens; never 0 or 1. For classes, each level's share
  // of its column, [size, levels], which is 0 only past the column's last level.
  Tensor frequency;
  int64_t examples = 0;  // in the training set
  int64_t tokens = 0;    // in the training set, ends included
  Tensor mean, scale;    // of each column of reals or counts, [size] in float64; the scale is never 0
  Tensor sample;         // for typed columns, some training vectors [n, size] in float64, with NaN where missing
  int64_t labels = 0;    // under --supervised, the first this many components or states have a label
  std::shared_ptr<const EmissionSpec> emission;  // that --emission chose; null for the tables of bits and of text

  static DataShape bits(int64_t width);
  static DataShape text(int64_t words, std::optional<int64_t> end);
  // With every value equally frequent, as when only the sizes are known.
  static DataShape of(Modality modality, int64_t size, std::optional<int64_t> end);
  // The same for columns of classes, each with this many levels.
  static DataShape classes(Modality modality, const std::vector<int64_t>& levels);

  // The parameters under which every value is independent: `frequency`, or the `mean` of counts, or that and the
  // `scale` of reals as [2, size].
  Tensor trivial_model() const;
  ValueKind values() const { return traits_of(modality).values; }
  // The values in one example, of which a sequence has `length`.
  int64_t values_in(int64_t length) const {
    return (is_sequence(modality) ? length : 1) * (has_vocabulary(modality) ? 1 : size);
  }
};

// Rates at which a decoder drops what it reads. They are 0 whenever a score is reported.
struct Dropout {
  double words = 0;
  double units = 0;
  uint64_t seed = 0;
};

struct Batch {
  // Vectors [B, D], tokens [B, T] with the end symbol, or sequences of vectors [B, T, D]. Bits have the model's type,
  // reals and counts are float64, and tokens and classes are integers.
  Tensor x;
  Tensor lengths;  // sequences: [B], on the CPU
  Tensor mask;     // sequences: [B, T], true before each one's length
  // For strategies that keep state by example, on the CPU: each example's index in the training set, and the
  // index there of its first token.
  Tensor rows;
  Tensor first_tokens;
  Dropout dropout;
  // These reach only a model whose spec takes them, and are undefined where there is nothing to say.
  Tensor observed;             // the shape of x: false where a value is missing, and x is then 0
  std::optional<int64_t> end;  // the one word that a missing word cannot be
  Tensor labels;               // each example's component [B] or each position's state [B, T]; -1 where hidden

  static Batch vectors(Tensor x) { return {.x = std::move(x)}; }
  static Batch bits(Tensor x) { return vectors(std::move(x)); }
  // Padding is trimmed to the longest sequence and cleared, so that it can never matter.
  static Batch sequences(const Tensor& x, const Tensor& lengths);
  static Batch text(const Tensor& tokens, const Tensor& lengths) { return sequences(tokens, lengths); }
  // Sentences cut after their first `end`, if they have one.
  static Batch text_until(const Tensor& tokens, std::optional<int64_t> end);

  int64_t size() const { return x.size(0); }
  bool is_sequence() const { return lengths.defined(); }
  bool is_text() const { return is_sequence() && x.dim() == 2; }
  // The padded length of sequences, and 1 for vectors.
  int64_t positions() const { return lengths.defined() ? x.size(1) : 1; }
  // `examples` is on the CPU.
  Batch select(const Tensor& examples) const;
  // Scores [B, K] or [B, T, K], with `ruled_out` for each class that a label contradicts.
  Tensor clamped(const Tensor& scores, double ruled_out) const;
};

}  // namespace lvzoo
