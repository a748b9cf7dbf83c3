#include <lvzoo/core/kernels/structures/log_matrix.h>
#include <lvzoo/core/log_space.h>
#include <lvzoo/models/chains/chain_emission.h>
#include <lvzoo/models/structures/chain.h>

namespace lvzoo {
namespace {

// log p(x_t | state), [B, T, K].
Tensor one_chain_scores(const Tensor& natural, const Batch& batch, const Emission* module) {
  if (module != nullptr) return module->log_prob(batch, natural);
  if (!batch.observed.defined())
    return natural.index_select(1, batch.x.flatten()).unflatten(1, batch.x.sizes()).permute({1, 2, 0});
  const auto [table, rows] = word_rows(natural, batch);
  return torch::embedding(table, rows);
}

// The sum of one score [..., K] from each chain, for every joint state: [..., K^L].
Tensor joint_scores(const std::vector<Tensor>& chains) {
  Tensor joint = chains.front();
  for (const Tensor& next : std::span(chains).subspan(1))
    joint = (joint.unsqueeze(-1) + next.unsqueeze(-2)).flatten(-2);
  return joint;
}

}  // namespace

ChainEmission::ChainEmission(const Tensor& logits, const Batch& batch, const Emission* module)
    : chains_(logits.size(0)), mask_(batch.mask) {
  if (chains_ == 1) {
    word_logits_ = batch.clamped(one_chain_scores(logits[0], batch, module), kLogZero).unsqueeze(1);
    return;
  }
  const int64_t states = logits.size(1);
  const Tensor shifted = logits - logits.detach().amax({1, 2}, /*keepdim=*/true);
  word_logits_ = shifted.index_select(2, batch.x.flatten()).unflatten(2, batch.x.sizes()).permute({2, 0, 3, 1});
  factors_ = shifted.exp();
  if (std::pow(states, chains_) > kMostJointStates) return;
  std::vector<Tensor> by_word = shifted.transpose(1, 2).unbind(0);
  const kernels::LogMatrix last(by_word.back());
  by_word.pop_back();
  log_normalizers_ = last.after(joint_scores(by_word).t()).flatten();
  joint_normalizers_ = log_normalizers_.exp().view(std::vector<int64_t>(chains_, states));
}

Tensor ChainEmission::normalizers(int64_t chain, const Tensor& z) const {
  if (chains_ == 1) return torch::ones_like(z.select(-3, 0));
  std::vector<Tensor> others = z.unbind(-3);
  Tensor expected;
  if (joint_normalizers_.defined()) {
    others.erase(others.begin() + chain);
    expected = joint_weights(others).matmul(joint_normalizers_.movedim(chain, -1).reshape({-1, z.size(-1)}));
  } else {
    for (int64_t other = 0; other < chains_; ++other) {
      if (other == chain) continue;
      const Tensor factor = others[other].matmul(factors_[other]);
      expected = expected.defined() ? expected * factor : factor;
    }
    expected = expected.matmul(factors_[chain].t());
  }
  return expected.where(mask_.unsqueeze(2), 1);
}

Tensor ChainEmission::log_likelihood(const Tensor& z) const {
  Tensor by_position = weighted_sum(z, word_logits_).sum(-2);
  if (chains_ > 1) by_position = by_position - (z.select(-3, 0) * normalizers(0, z)).sum(-1).where(mask_, 1).log();
  return by_position.where(mask_, 0).sum(-1);
}

Tensor ChainEmission::joint_log_probabilities() const {
  if (chains_ == 1) return word_logits_.squeeze(1);
  return joint_scores(word_logits_.unbind(1)) - log_normalizers_;
}

}  // namespace lvzoo
