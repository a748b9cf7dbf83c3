#pragma once

#include <lvzoo/models/distributions/distribution.h>

namespace lvzoo {

// Binary trees over a sentence, labelled with S symbols of which the first N can branch:
//   score(tree) = root[top] + sum_t leaves[t, symbol at t]
//                 + sum over branches of (binary[parent, left, right] + phrases[first word, last word, parent])
// for root [S], binary [N, S, S], leaves [B, T, S], optional phrases [B, T, T, N], and lengths [B] on the CPU. Rules
// that differ by example are root [B, S] and binary [B, N, S, S]. A tree is written as its 2 T - 1 spans (start, end,
// symbol), parents first and left before right, with `end` exclusive and -1 in the padding.
class Tree : public Structure {
 public:
  Tree(Tensor root, Tensor binary, Tensor leaves, Tensor lengths, Tensor phrases = {});

  // The inside algorithm (Baker 1979), as matrix products on rescaled probabilities: O(T^3 N^2 + T^2 N^3).
  Tensor log_partition() const override { return inside(/*with_chart=*/false).log_partition; }
  std::vector<Tensor> potentials() const override;  // root, binary, leaves, and any phrases
  std::vector<Tensor> counts() const override;
  Tensor marginals() const override;  // of the symbol above each word, [B, T, S]
  Tensor best() const override;       // [B, 2 T - 1, 3]
  // The possible tree with the most brackets that are expected to be right (Goodman 1996), with its likeliest symbols.
  Tensor minimum_risk() const;

  // The two parts of the score of spans [samples, B, 2 T - 1, 3], each [samples, B].
  Tensor score_branches(const Tensor& spans) const;
  Tensor score_leaves(const Tensor& spans) const;

  // Roughly the bytes that the gradient of one sentence needs.
  static double footprint(int64_t length, int64_t branching, int64_t symbols);

  const Tensor& lengths() const { return lengths_; }
  // The same trees under other potentials.
  Tree with(const std::vector<Tensor>& potentials) const;
  // With a copy of any shared rules for each example, so that counts are by example too.
  Tree by_example() const;

  struct Inside {
    Tensor log_partition;
    Tensor chart;  // the log inside scores [B, start, width - 1, S], without gradient
  };
  Inside inside(bool with_chart) const;

 private:
  Tensor root_;
  Tensor binary_;
  Tensor leaves_;
  Tensor lengths_;
  Tensor phrases_;
};

}  // namespace lvzoo
