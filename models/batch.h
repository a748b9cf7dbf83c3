// What a model sees of the data.
#pragma once

#include <lvzoo/models/data_shape.h>

namespace lvzoo {

// Rates at which a decoder drops what it reads. They are 0 whenever a score is reported.
struct Dropout {
  double words = 0;
  double units = 0;
  uint64_t seed = 0;  // of this step, for whatever a model or a guide drops
};

struct Batch {
  // Vectors [B, D], tokens [B, T] with the end symbol, or sequences of vectors [B, T, D]. Bits have the model's type,
  // reals and counts are float64, and tokens and classes are integers. Mixed columns are all float64.
  // Tensors are [B, ...] or [B, T, ...]; integers stay as they are, and the rest have the model's type.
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
  // What is conditioned on and never scored, [B, inputs] or [B, T, inputs] in float64. A column of classes is an
  // indicator for each level but its first. Beside tensors, they are tensors too.
  Tensor inputs;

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
  // The columns of one of DataShape::groups, as a batch of that kind alone would have them.
  Batch group(const DataShape& group, torch::Dtype of_model) const;
  // Scores [B, K] or [B, T, K], with `ruled_out` for each class that a label contradicts.
  Tensor clamped(const Tensor& scores, double ruled_out) const;
};

// Numbers in the type that Batch::x has for this kind of column.
Tensor typed_values(const Tensor& numbers, ValueKind kind, torch::Dtype of_model);

}  // namespace lvzoo
