// jsa  Joint stochastic approximation (Ou and Song 2020). Each training example keeps a Markov chain, which takes or
//      refuses proposals from q with the chance min(1, w' / w), for the weights w = p(x, z) / q(z | x). The model
//      raises log p(x, z) at the chain's states, and the guide log q(z | x). While the parameters still move fast, a
//      kept state is stale, so at first each visit starts the chain afresh from q.
#include <lvzoo/core/log_space.h>
#include <lvzoo/inference/monte_carlo/persistent_chains.h>
#include <lvzoo/inference/strategies.h>

namespace lvzoo::strategies {
namespace {

class Jsa : public PersistentChains {
 public:
  Jsa(const Model& model, const DataShape& data, const Options& options)
      : PersistentChains(model, data),
        proposals_(options.integer("samples")),
        persist_after_(options.real("persist-after")),
        visited_(register_buffer("visited", torch::zeros({data.examples}))) {}

  Objective objective(const Step& step) override {
    const auto q = step.guide->forward(step.batch);
    Latents z = q->sample(1 + proposals_, step.random).z;
    const Tensor rows = torch::arange(step.batch.size(), visited_.device());
    if (step.progress >= persist_after_) {
      const Latents kept = recall(step.batch);
      const Tensor known = visited_.index({step.batch.rows}) > 0;
      for (size_t l = 0; l < z.size(); ++l) z[l][0].index_put_({known}, kept[l][0].index({known}));
    }
    const Scored all = score(step, q, {z, q->log_prob(z)});

    Tensor state = torch::zeros_like(rows);
    Terms joint;
    for (int64_t proposal = 1; proposal <= proposals_; ++proposal) {
      const Tensor log_ratio = all.true_log_weight[proposal] - all.true_log_weight.index({state, rows});
      const Tensor chance = log_ratio.clamp_max(0).exp();
      state = state.where(step.random.bits(chance.logit().clamp(-80, 80), chance.sizes()) == 0, proposal);
      joint.push_back((all.log_p + all.log_q).index({state, rows}));
    }
    for (Tensor& layer : z) layer = layer.index({state, rows}).unsqueeze(0);
    keep(step.batch, z);
    visited_.index_put_({step.batch.rows}, 1);
    return {total(joint) / proposals_, log_mean_exp(all.true_log_weight.slice(0, 1), 0), q};
  }

 private:
  int64_t proposals_;
  double persist_after_;
  Tensor visited_;
};

}  // namespace

StrategySpec jsa() {
  return {
      .name = "jsa",
      .summary = "persistent Metropolis chains with the guide as their proposal",
      .options = {samples_option(2), Option::share("persist-after", 0.6,
                                                   "share of the budget after which chains are kept between visits")},
      .make = [](Model& model, const DataShape& data,
                 const Options& options) { return std::make_shared<Jsa>(model, data, options); },
      .honours_kl_weight = false,
      .stands_alone = false};
}

}  // namespace lvzoo::strategies
