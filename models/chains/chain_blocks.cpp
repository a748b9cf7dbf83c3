// Hidden Markov models one chain at a time: each chain's conditional, and lower bounds under independent chains or
// independent positions (Ghahramani and Jordan 1997).
#include <lvzoo/core/log_space.h>
#include <lvzoo/models/chains/chain_emission.h>
#include <lvzoo/models/chains/chain_model.h>
#include <lvzoo/models/structures/chain.h>

namespace lvzoo {
namespace {

Chain one_chain(const ChainTables& tables, int64_t chain, const Tensor& evidence, const Tensor& lengths) {
  // Transitions by step are repeated for each sample.
  const Tensor& all = tables.transition;
  return {tables.start.narrow(0, chain, 1),
          all.dim() == 4 ? all.repeat({evidence.size(0) / all.size(0), 1, 1, 1}) : all.narrow(0, chain, 1), evidence,
          lengths};
}

// Both bounds use E log N <= log E N for the emission normalizer N.
class ChainBound : public FactorizedBound {
 protected:
  ChainBound(ChainTables tables, const Batch& batch, const Emission* module)
      : tables(std::move(tables)), batch(batch), emission(this->tables.emission, batch, module) {}

  // The slope [B, T, K] of the likelihood term in one chain's means. That term is convex in them, so an update that
  // is optimal for its tangent cannot lower the bound.
  Tensor evidence(int64_t chain) const {
    const Tensor normalizers = emission.normalizers(chain, means);
    const Tensor expected = (normalizers * means.select(1, chain)).sum(2, /*keepdim=*/true);
    return (emission.word_logits().select(1, chain) - normalizers / expected).where(batch.mask.unsqueeze(2), 0);
  }

  ChainTables tables;
  Batch batch;
  ChainEmission emission;
  Tensor means;  // [B, L, T, K]
};

// Each chain's q is its prior times exp(evidence).
class IndependentChains : public ChainBound {
 public:
  IndependentChains(ChainTables chain_tables, const Batch& sentences, const Emission* module)
      : ChainBound(std::move(chain_tables), sentences, module) {
    const torch::NoGradGuard no_gradient;
    means = torch::zeros(emission.word_logits().sizes(), tables.start.options());
    evidence_.assign(means.size(1), means.select(1, 0).clone());
    for (int64_t chain = 0; chain < means.size(1); ++chain) update_means(chain);
  }

  void sweep() override {
    const torch::NoGradGuard no_gradient;
    for (int64_t chain = 0; chain < means.size(1); ++chain) {
      evidence_[chain] = evidence(chain);
      update_means(chain);
    }
  }

  Tensor value() const override {
    // -KL(q || prior) = log Z - E_q[evidence], and the gradient of log Z in the prior's tables is q's expected counts.
    Tensor bound = emission.log_likelihood(means);
    for (int64_t chain = 0; chain < means.size(1); ++chain) {
      bound = bound + q(chain).log_partition() - weighted_sum(means.select(1, chain), evidence_[chain]).sum(1);
    }
    return bound;
  }

 private:
  Chain q(int64_t chain) const { return one_chain(tables, chain, evidence_[chain], batch.lengths); }
  void update_means(int64_t chain) { means.narrow(1, chain, 1).copy_(q(chain).marginals()); }

  std::vector<Tensor> evidence_;
};

class IndependentPositions : public ChainBound {
 public:
  IndependentPositions(ChainTables chain_tables, const Batch& sentences, const Emission* module)
      : ChainBound(std::move(chain_tables), sentences, module) {
    means = torch::ones(emission.word_logits().sizes(), tables.start.options()) / tables.start.size(1) *
            batch.mask.unsqueeze(1).unsqueeze(3);
  }

  void sweep() override {
    const torch::NoGradGuard no_gradient;
    for (int64_t chain = 0; chain < means.size(1); ++chain) {
      const Tensor own = means.select(1, chain);
      const Tensor transition = selectable(tables.transition.dim() == 4 ? tables.transition : tables.transition[chain]);
      const Tensor unary = evidence(chain);
      unary.select(1, 0).add_(tables.start[chain]);
      // Positions of one parity do not touch, so they move together.
      for (const int64_t parity : {0, 1}) {
        const Tensor from_before = own.slice(1, 0, -1).unsqueeze(2).matmul(transition).squeeze(2);
        const Tensor from_after = own.slice(1, 1).unsqueeze(2).matmul(transition.mT()).squeeze(2);
        const Tensor logits = unary + torch::constant_pad_nd(from_before, {0, 0, 1, 0}) +
                              torch::constant_pad_nd(from_after, {0, 0, 0, 1});
        const Tensor updated = logits.softmax(2).where(batch.mask.unsqueeze(2), 0);
        own.slice(1, parity, std::nullopt, 2).copy_(updated.slice(1, parity, std::nullopt, 2));
      }
    }
  }

  Tensor value() const override {
    return emission.log_likelihood(means) + chain_log_prior(tables, batch, means) -
           torch::xlogy(means, means).sum({1, 2, 3});
  }
};

}  // namespace

Latents ChainModel::resample(const Batch& batch, const Latents& z, double likelihood_power, Random& random) const {
  const torch::NoGradGuard no_gradient;
  const ChainTables tables = chain_tables_for(batch);
  const ChainEmission emission(tables.emission, batch, emission_module());
  const Tensor state = z.front().clone();
  const Tensor lengths = batch.lengths.repeat({state.size(0)});
  for (int64_t chain = 0; chain < state.size(2); ++chain) {
    const Tensor evidence = emission.word_logits().select(1, chain) - emission.normalizers(chain, state).log();
    const Chain conditional = one_chain(tables, chain, likelihood_power * evidence.flatten(0, 1), lengths);
    state.select(2, chain).copy_(conditional.sample(random).reshape_as(evidence));
  }
  return {state};
}

std::unique_ptr<FactorizedBound> ChainModel::factorized_bound(const Batch& batch, bool whole_chains) const {
  if (whole_chains) return std::make_unique<IndependentChains>(chain_tables_for(batch), batch, emission_module());
  return std::make_unique<IndependentPositions>(chain_tables_for(batch), batch, emission_module());
}

}  // namespace lvzoo
