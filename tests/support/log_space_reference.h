// The dynamic programs as a textbook writes them: scalar loops over logarithms in float64, which share no code with
// lvzoo's own.
#pragma once

#include <torch/torch.h>

namespace lvzoo::testing {

using torch::Tensor;

struct Reference {
  double log_partition;
  double best_score;
  std::vector<Tensor> counts;  // one for each table, and 0 if nothing is possible
};

// For log-potentials start [K], transition [K, K] and emission [T, K].
Reference reference_chain(const Tensor& start, const Tensor& transition, const Tensor& emission);
// For root [S], binary [N, S, S] and leaves [T, S].
Reference reference_tree(const Tensor& root, const Tensor& binary, const Tensor& leaves);

}  // namespace lvzoo::testing
