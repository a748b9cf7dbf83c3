// What the fused passes over one chain share. Their arguments are those of kernels::chain_log_partition, checked.
#pragma once

#include <lvzoo/core/kernels/adapter.h>

namespace lvzoo::kernels {

// The sentences that one thread takes, longest first, and where their tokens begin among those of all threads.
struct ChainShare {
  std::vector<int64_t> sentences;
  int64_t first_token = 0, tokens = 0;
};
// Even shares of the sentences that are not empty.
std::vector<ChainShare> deal_sentences(const simd::Sentences& sentences, int64_t count, int64_t states);

// For float64 on the CPU. It keeps a logarithm for each state, so that none can be lost.
Tensor chain_in_logs(const Tensor& start, const Tensor& transition, const Tensor& emission, const Tensor& rows,
                     const Tensor& lengths);
// The same, several times as fast, or undefined unless the states are few and no transition is nearly impossible.
Tensor small_chain(const Tensor& start, const Tensor& transition, const Tensor& emission, const Tensor& rows,
                   const Tensor& lengths);

}  // namespace lvzoo::kernels
