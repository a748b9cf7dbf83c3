// The inside algorithm (Baker 1979), for the potentials of models/structures/tree.h.
#pragma once

#include <torch/torch.h>

namespace lvzoo::kernels {

using torch::Tensor;

struct TreePotentials {
  Tensor root;     // [S] or [B, S]
  Tensor binary;   // [N, S, S] or [B, N, S, S]
  Tensor leaves;   // [B, T, S]
  Tensor phrases;  // [B, T, T, N], or undefined
  Tensor lengths;  // [B], on the CPU and at least 1
};

struct InsideScores {
  Tensor log_partition;  // [B]; -inf, with a zero gradient, for a sentence that has no tree
  Tensor chart;          // if asked for: the log inside scores [B, start, width - 1, S], without gradient
};

InsideScores inside(const TreePotentials& potentials, bool with_chart);

// The potentials as weights, with every rule applied to every word. Only words can carry a symbol that does not
// branch, so what is left for the spans is of the size N.
struct TreeFactors {
  Tensor root;           // [B, S]
  Tensor words;          // [B, T, S], with a largest entry of 1
  Tensor word_on_left;   // [B, T, S, N]: by right child and parent
  Tensor word_on_right;  // [B, T, N, N]: by left child and parent
  Tensor two_phrases;    // [N * N, N] or [B, N * N, N]: by both children, and parent
  Tensor phrases;        // still in logs
  Tensor word_shifts;    // [B, T] in float64: what was taken from each word's logarithms
  Tensor lengths;
};
TreeFactors factors_of(const TreePotentials& potentials);

namespace plain {
InsideScores inside(const TreeFactors& factors, bool with_chart);
}  // namespace plain

}  // namespace lvzoo::kernels
