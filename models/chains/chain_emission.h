#pragma once

#include <lvzoo/models/emissions/emission.h>

namespace lvzoo {

// The most joint states K^L for which a table of them is formed, when there are several chains.
constexpr double kMostJointStates = 4096;

// How L chains emit the words of one batch: p(x_t | z_t) = softmax(sum_l logits[l, z_lt])[x_t], for logits
// [L, K, V]. With one chain the logits must be normalized already, and may be -inf. Latents z are [..., B, L, T, K].
class ChainEmission {
 public:
  // With a `module`, there is one chain, and `logits` is the module's natural parameters, [1, K, ...].
  ChainEmission(const Tensor& logits, const Batch& batch, const Emission* module);

  // Each chain's share of each word's logit, [B, L, T, K].
  const Tensor& word_logits() const { return word_logits_; }
  // The expected softmax normalizer with `chain` in each of its states and the others distributed as z: [..., B, T, K].
  Tensor normalizers(int64_t chain, const Tensor& z) const;
  // log p(x | z), [..., B]. For means instead of indicators, a lower bound on its expectation, since
  // E log N <= log E N.
  Tensor log_likelihood(const Tensor& z) const;
  // log p(x_t | joint state), [B, T, K^L].
  Tensor joint_log_probabilities() const;

 private:
  int64_t chains_;
  Tensor mask_;
  Tensor word_logits_;
  Tensor factors_;            // exp(logits)
  Tensor joint_normalizers_;  // [K, ..., K], unless there are too many
  Tensor log_normalizers_;    // their logarithms, [K^L]
};

}  // namespace lvzoo
