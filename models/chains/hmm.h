#pragma once

#include <lvzoo/models/chains/chain_model.h>

namespace lvzoo {

// The hidden Markov model (Rabiner 1989), with logits for its tables: start [K], transition [from, to] and emission
// [K, V]. The first state emits the first word.
class Hmm : public ChainModel, public Tabular {
 public:
  Hmm(const DataShape& data, int64_t states);
  static ModelSpec spec();

  ChainTables chain_tables() const override;
  std::vector<Tensor> table_logits() const override { return {start_, transition_, emission_}; }
  std::unique_ptr<Structure> posterior_under(const Batch& batch, const std::vector<Tensor>& log_tables) const override;

 private:
  Tensor start_, transition_, emission_;
};

}  // namespace lvzoo
