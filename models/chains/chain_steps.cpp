// Hidden Markov models one step at a time, for the particle filter.
#include <lvzoo/core/log_space.h>
#include <lvzoo/models/chains/chain_emission.h>
#include <lvzoo/models/chains/chain_model.h>
#include <lvzoo/models/distributions/categorical.h>

namespace lvzoo {
namespace {

class UnrolledChains : public Unrolled {
 public:
  UnrolledChains(const ChainTables& tables, const Batch& batch, const Emission* module)
      : tables_{tables.start, selectable(tables.transition), tables.emission}, batch_(batch) {
    if (tables.start.size(0) > 1) return;
    const Tensor scores = ChainEmission(tables.emission, batch, module).joint_log_probabilities();
    by_state_ = scores.where(batch.mask.unsqueeze(2), 0).unbind(1);
  }

  Past start(int64_t particles) const override { return {tables_.start.expand({particles, batch_.size(), -1, -1})}; }

  std::shared_ptr<Distribution> step(int64_t t, const Past& past) const override {
    const Tensor& transition = tables_.transition;
    return std::make_shared<IndependentCategories>(
        t == 0                  ? past.front()
        : transition.dim() == 4 ? torch::einsum("sblj,bjk->sblk", {past.front(), transition.select(1, t - 1)})
                                : torch::einsum("sblj,ljk->sblk", {past.front(), transition}));
  }

  Tensor weigh(int64_t t, const Past& /*past*/, const Tensor& z) const override {
    if (!by_state_.empty()) return weighted_sum(z.squeeze(2), by_state_[t]);
    const Tensor words = batch_.x.select(1, t).expand({z.size(0), -1}).unsqueeze(2);
    return z.flatten(2).matmul(tables_.emission.flatten(0, 1)).log_softmax(2).gather(2, words).squeeze(2);
  }

 private:
  ChainTables tables_;
  Batch batch_;
  std::vector<Tensor> by_state_;  // of a single chain: log p(x_t | state) as [B, K]
};

}  // namespace

std::unique_ptr<Unrolled> ChainModel::unrolled(const Batch& batch) const {
  return std::make_unique<UnrolledChains>(chain_tables_for(batch), batch, emission_module());
}

}  // namespace lvzoo
