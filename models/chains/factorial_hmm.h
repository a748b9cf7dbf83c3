#pragma once

#include <lvzoo/models/chains/chain_model.h>

namespace lvzoo {

// The factorial HMM (Ghahramani and Jordan 1997), with logits start [L, K], transition [L, K, K] and emission
// [L, K, V]. Exact inference costs O(T L K^(L+1)), plus O(K^L V) for the emission normalizers.
class FactorialHmm : public ChainModel {
 public:
  FactorialHmm(const DataShape& data, int64_t chains, int64_t states);
  static ModelSpec spec();

  ChainTables chain_tables() const override;
  std::optional<Json> tables() const override;

 private:
  Tensor start_, transition_, emission_;
};

}  // namespace lvzoo
