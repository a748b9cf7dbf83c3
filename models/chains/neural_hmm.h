#pragma once

#include <lvzoo/models/chains/chain_model.h>
#include <lvzoo/models/networks/layers.h>

namespace lvzoo {

// An HMM whose transition and emission rows are softmax(MLP(state embedding)) (Tran et al. 2016).
class NeuralHmm : public ChainModel {
 public:
  NeuralHmm(const DataShape& data, int64_t states, int64_t embedding, int64_t hidden);
  static ModelSpec spec();

  ChainTables chain_tables() const override;

 private:
  Tensor start_;      // logits [K]
  Tensor embedding_;  // [K, E]
  std::shared_ptr<ResidualMlp> transition_, emission_;
};

}  // namespace lvzoo
