#pragma once

#include <lvzoo/models/distributions/distribution.h>

namespace lvzoo {

// Binary trees over a sentence, labelled with S symbols of which the first N can branch:
//   score(tree) = root[top] + sum over branches of binary[parent, left, right] + sum_t leaves[t, symbol at t]
// for root [S], binary [N, S, S], leaves [B, T, S], and lengths [B] on the CPU. A tree is written as its 2 T - 1
// spans (start, end, symbol), parents first and left before right, with `end` exclusive and -1 in the padding.
class Tree : public Structure {
 public:
  Tree(Tensor root, Tensor binary, Tensor leaves, Tensor lengths);

  // The inside algorithm (Baker 1979), as matrix products on rescaled probabilities: O(T^3 N^2 + T^2 N^3).
  Tensor log_partition() const override;
  std::vector<Tensor> potentials() const override { return {root_, binary_, leaves_}; }
  std::vector<Tensor> counts() const override;
  Tensor marginals() const override;  // of the symbol above each word, [B, T, S]
  Tensor best() const override;       // [B, 2 T - 1, 3]

  // The two parts of the score of spans [samples, B, 2 T - 1, 3], each [samples, B].
  Tensor score_branches(const Tensor& spans) const;
  Tensor score_leaves(const Tensor& spans) const;

 private:
  Tensor root_;
  Tensor binary_;
  Tensor leaves_;
  Tensor lengths_;
};

}  // namespace lvzoo
