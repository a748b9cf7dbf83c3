// Tables and data that make scaled probabilities underflow. They draw from LibTorch's global generator.
#pragma once

#include <torch/torch.h>

namespace lvzoo::testing {

using torch::Tensor;

inline int64_t drawn_below(int64_t count) { return torch::randint(count, {}).item<int64_t>(); }

// Log-probabilities along the last axis, in float64. A share of the entries, which may be none, is made rare or 0.
inline Tensor hostile_table(torch::IntArrayRef shape) {
  const Tensor rarities = torch::tensor({1e-6, 1e-12, 1e-30, 1e-30, 1e-100, 1e-250, 0.0, 0.0}, torch::kDouble).log();
  const Tensor logits = torch::randn(shape, torch::kDouble);
  const Tensor rare = (torch::rand(shape) < 0.3 * drawn_below(4)) & (logits < logits.amax(-1, /*keepdim=*/true));
  const Tensor rarity = drawn_below(2) == 0 ? rarities[drawn_below(8)] : rarities.index({torch::randint(8, shape)});
  return (logits + rarity.where(rare, 0)).log_softmax(-1);
}

// As that, or left to right, or with an absorbing state, or one that never moves.
inline Tensor hostile_transition(int64_t states) {
  const Tensor all = torch::ones({states, states}), ordinary = torch::randn({states, states}, torch::kDouble);
  const Tensor absorbing = all.clone();
  absorbing[0].slice(0, 1).zero_();
  const std::array allowed{all.triu(), all.triu().tril(1), absorbing, torch::eye(states)};
  const int64_t kind = drawn_below(6);
  return kind < 4 ? (ordinary + allowed.at(kind).log()).log_softmax(1) : hostile_table({states, states});
}

// Symbols [sentences, length] in long runs, so that a state falls far behind before the evidence turns.
inline Tensor long_runs(int64_t sentences, int64_t length, int64_t symbols) {
  const Tensor runs = (torch::rand({sentences, length}) < 4.0 / length).cumsum(1);
  return torch::randint(symbols, {sentences, length + 1}).gather(1, runs);
}

}  // namespace lvzoo::testing
