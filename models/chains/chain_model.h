#pragma once

#include <lvzoo/models/model.h>

namespace lvzoo {

struct ChainTables {
  Tensor start;       // log-probabilities [L, K]
  Tensor transition;  // log-probabilities [L, from, to], or those of one chain at each step as [B, T - 1, from, to]
  Tensor emission;    // logits [L, K, V] that are summed over the chains; log-probabilities when L = 1
};

// What all hidden Markov models share: L independent chains of K states that emit each word together,
//   p(x, z) = prod_l start[l, z_l0] prod_t transition[l, z_l,t-1, z_lt] * prod_t softmax(sum_l emission[l, z_lt])[x_t]
// A model of this kind only says where its tables come from.
class ChainModel : public Model, public Blockwise, public Sequential {
 public:
  ChainModel(const DataShape& data, int64_t chains, int64_t states)
      : Model(data, {LatentKind::Chains, {chains, states}}) {}

  virtual ChainTables chain_tables() const = 0;
  // Where the transitions depend on the inputs.
  virtual ChainTables chain_tables_for(const Batch& /*batch*/) const { return chain_tables(); }

  Terms log_prior(const Batch& batch, const Latents& z) const override;
  Tensor log_likelihood(const Batch& batch, const Latents& z) const override;
  Terms log_joint_terms(const Batch& batch, const Latents& z) const override;
  Simulation simulate(int64_t count, Random& random, const SimulationSettings& settings) const override;
  std::optional<std::string> why_intractable() const override;
  std::unique_ptr<Structure> posterior(const Batch& batch) const override {
    return posterior_of(chain_tables_for(batch), batch, emission_module());
  }
  double footprint(int64_t length) const override;
  std::vector<Exhibit> exhibits() const override;
  std::optional<Json> tables() const override;

  Latents resample(const Batch& batch, const Latents& z, double likelihood_power, Random& random) const override;
  std::unique_ptr<FactorizedBound> factorized_bound(const Batch& batch, bool whole_chains) const override;
  std::unique_ptr<Unrolled> unrolled(const Batch& batch) const override;

 protected:
  // For one chain that emits by something other than a table of words; else null. ChainTables::emission is then its
  // natural parameters, [1, K, ...].
  virtual const Emission* emission_module() const { return nullptr; }

  static std::unique_ptr<Structure> posterior_of(const ChainTables& tables, const Batch& batch,
                                                 const Emission* module = nullptr);
  static Option states_option(int64_t fallback) { return Option::integer("states", fallback, 1, "states in a chain"); }
};

// log p(z), [..., B], of indicators z [..., B, L, T, K]; of independent means, its expectation.
Tensor chain_log_prior(const ChainTables& tables, const Batch& batch, const Tensor& z);

}  // namespace lvzoo
