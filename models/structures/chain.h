#pragma once

#include <lvzoo/models/distributions/markov_chain.h>

namespace lvzoo {

// L chains of K states that are coupled by what they emit; an HMM when L = 1 (Rabiner 1989; Ghahramani and Jordan
// 1997).
//   score(z) = sum_l (start[l, z_l0] + sum_t transition[l, z_l,t-1, z_lt]) + sum_t emission[rows[t], (z_1t .. z_Lt)]
// for start [L, K], transition [L, K, K], emission [R, K^L] (chain 0 is the slowest digit), rows [B, T], and lengths
// [B] on the CPU. Time is O(T L K^(L+1)) for each sentence.
//
// One chain may have other transitions at each step, as [B, T - 1, K, K]. That takes O(T K^3) time and memory.
class Chain : public Structure {
 public:
  Chain(Tensor start, Tensor transition, Tensor emission, Tensor rows, Tensor lengths);
  // With emission [B, T, K^L] given by position.
  Chain(Tensor start, Tensor transition, const Tensor& emission, Tensor lengths);

  Tensor log_partition() const override;
  std::vector<Tensor> potentials() const override { return {start_, transition_, emission_}; }
  std::vector<Tensor> counts() const override;
  Tensor marginals() const override;  // [B, L, T, K], 0 in the padding
  Tensor best() const override;       // Viterbi paths [B, L, T], -1 in the padding

  // The same distribution in a form that can be sampled; for L = 1, with fixed transitions.
  MarkovChain directed() const;
  // One path for each sentence, as indicators [B, T, K]; for L = 1.
  Tensor sample(Random& random) const;
  // E_q[score] + H(q), [B]: a lower bound on the log-partition, differentiable in both.
  Tensor lower_bound(const MarkovChain& q) const;

 private:
  bool varies() const { return transition_.dim() == 4; }
  Tensor log_partition_by_halves() const;
  Tensor mask() const;
  Tensor emission_by_position() const { return torch::embedding(emission_, rows_); }

  Tensor start_;
  Tensor transition_;
  Tensor emission_;
  Tensor rows_;
  Tensor lengths_;
};

// The product of independent chains' weights [..., K], as weights [..., K^L] on their joint states.
Tensor joint_weights(const std::vector<Tensor>& chains);

}  // namespace lvzoo
