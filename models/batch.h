// What a model sees of the data.
#pragma once

#include <lvzoo/models/support/modality.h>

#include <torch/torch.h>

#include <optional>

namespace lvzoo {

using torch::Tensor;

// What is known of the data when a model is built.
struct DataShape {
  Modality modality = Modality::Bits;
  int64_t size = 0;            // bits per example, or words in the vocabulary
  std::optional<int64_t> end;  // the word that ends a sentence
  Tensor frequency;            // [size]: how often each bit is on, or each word's share of the tokens; never 0 or 1
  int64_t examples = 0;        // in the training set
  int64_t tokens = 0;          // in the training set, ends included

  static DataShape bits(int64_t width);
  static DataShape text(int64_t words, std::optional<int64_t> end);
  // With every value equally frequent, as when only the sizes are known.
  static DataShape of(Modality modality, int64_t size, std::optional<int64_t> end);

  ValueKind values() const { return traits_of(modality).values; }
  // The values in one example, of which a sequence has `length`.
  int64_t values_in(int64_t length) const { return is_sequence(modality) ? length : size; }
};

// Rates at which a decoder drops what it reads. They are 0 whenever a score is reported.
struct Dropout {
  double words = 0;
  double units = 0;
  uint64_t seed = 0;
};

struct Batch {
  Tensor x;        // bits [B, D] as floats, or tokens [B, T] with the end symbol
  Tensor lengths;  // text: [B], on the CPU
  Tensor mask;     // text: [B, T], true before each sentence's length
  // For strategies that keep state by example, on the CPU: each example's index in the training set, and the
  // index there of its first token.
  Tensor rows;
  Tensor first_tokens;
  Dropout dropout;

  static Batch bits(Tensor x);
  // Padding is trimmed to the longest sentence and cleared, so that it can never matter.
  static Batch text(const Tensor& tokens, const Tensor& lengths);
  // Sentences cut after their first `end`, if they have one.
  static Batch text_until(const Tensor& tokens, std::optional<int64_t> end);

  int64_t size() const { return x.size(0); }
  bool is_text() const { return lengths.defined(); }
  // The padded length of sequences, and 1 for vectors.
  int64_t positions() const { return lengths.defined() ? x.size(1) : 1; }
  // `examples` is on the CPU.
  Batch select(const Tensor& examples) const;
};

}  // namespace lvzoo
