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

// By scaled weights, and again by logarithms for the sentences that those cannot be trusted with.
InsideScores inside(const TreePotentials& potentials, bool with_chart);

// The potentials as weights of at most 1, with every rule applied to every word. Only words can carry a symbol that
// does not branch, so what is left for the spans is of the size N.
struct TreeFactors {
  Tensor root;           // [B, S]
  Tensor words;          // [B, T, S], with a largest entry of 1
  Tensor word_on_left;   // [B, T, S, N]: by right child and parent
  Tensor word_on_right;  // [B, T, N, N]: by left child and parent
  Tensor two_phrases;    // [N * N, N] or [B, N * N, N]: by both children, and parent
  Tensor phrases;        // still in logs
  Tensor lengths;
  // What was taken from the logarithms, in float64: a span of w words lacks its words' shifts and w - 1 rule shifts.
  Tensor word_shifts;  // [B, T]
  Tensor rule_shift;   // [B, 1]
  Tensor root_shift;   // [B]
};
TreeFactors factors_of(const TreePotentials& potentials);

namespace plain {
// A sentence that breaks the rule of scaling.h gets -inf, and a chart of no meaning.
InsideScores scaled_inside(const TreeFactors& factors, bool with_chart);
// In float64, with a logarithm for each symbol, so that none can be lost.
InsideScores inside_in_logs(const TreePotentials& potentials, bool with_chart);
}  // namespace plain

}  // namespace lvzoo::kernels
