#pragma once

#include <lvzoo/models/chains/chain_model.h>

namespace lvzoo {

// The hidden Markov model (Rabiner 1989), with logits start [K] and transition [from, to], and an Emission that by
// default is a table [K, V]. The first state emits the first word or step. The inputs of a step may enter its emission,
// and the transition from it to the next (Bengio and Frasconi 1995).
class Hmm : public ChainModel, public Tabular {
 public:
  Hmm(const DataShape& data, int64_t states, const Options& options = {});
  static ModelSpec spec();

  ChainTables chain_tables() const override;
  ChainTables chain_tables_for(const Batch& batch) const override { return tables_under(batch, log_tables()); }
  std::optional<Json> tables() const override;
  const Emission* emission() const override { return emission_.get(); }

  std::vector<Tensor> table_logits() const override;
  Emission* parametric_emission() const override { return emission_->is_table() ? nullptr : emission_.get(); }
  InputTable* input_table() const override { return by_inputs_.get(); }
  std::unique_ptr<Structure> posterior_under(const Batch& batch, const std::vector<Tensor>& log_tables) const override;
  Tensor log_joint_under(const Batch& batch, const Tensor& z, const std::vector<Tensor>& log_tables) const override;

 private:
  ChainTables tables_under(const Batch& batch, const std::vector<Tensor>& log_tables) const;
  const Emission* emission_module() const override {
    return has_vocabulary(data().modality) ? parametric_emission() : emission_.get();
  }

  Tensor start_, transition_;
  std::shared_ptr<Emission> emission_;
  std::shared_ptr<InputTable> by_inputs_;
};

}  // namespace lvzoo
