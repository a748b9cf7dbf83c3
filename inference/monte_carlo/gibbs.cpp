// gibbs  Monte Carlo EM with persistent chains (Neal 1992). Each training example keeps its latent between visits,
//        redraws it block by block, and the model follows the gradient of log p(x, z) at the draws. A model
//        that is not Blockwise is run once for each bit, or each class of each variable.
#include <lvzoo/core/option_sets.h>
#include <lvzoo/inference/likelihood/moves.h>
#include <lvzoo/inference/monte_carlo/persistent_chains.h>
#include <lvzoo/inference/strategies.h>

namespace lvzoo::strategies {
namespace {

class Gibbs : public PersistentChains {
 public:
  Gibbs(const Model& model, const DataShape& data, const Options& options)
      : PersistentChains(model, data), sweeps_(options.integer("sweeps")) {}

  Objective objective(const Step& step) override {
    const auto* blocks = dynamic_cast<const Blockwise*>(&step.model);
    const auto log_joint = [&](const Latents& at) { return step.model.log_joint(step.batch, at).unsqueeze(2); };
    Latents z = recall(step.batch);
    std::vector<std::vector<Tensor>> visited(z.size());
    for (int64_t sweep = 0; sweep < sweeps_; ++sweep) {
      z = blocks != nullptr ? blocks->resample(step.batch, z, 1, step.random)
                            : single_site_sweep(step.model.latent(), z, log_joint, step.random);
      for (size_t l = 0; l < z.size(); ++l) visited[l].push_back(z[l]);
    }
    keep(step.batch, z);
    for (size_t l = 0; l < z.size(); ++l) z[l] = torch::cat(visited[l]);
    if (step.samples_scored != nullptr) *step.samples_scored += sweeps_;
    const Tensor log_p = step.model.log_joint(step.batch, z).mean(0);
    return {log_p, log_p.detach()};
  }

 private:
  int64_t sweeps_;
};

}  // namespace

StrategySpec gibbs() {
  return {.name = "gibbs",
          .summary = "Monte Carlo EM with persistent Gibbs chains; collapsed, for topics",
          .options = {Option::integer("sweeps", 2, 1, "passes over the blocks at each step"),
                      with_fallback(
                          or_auto(Option::positive("concentration", 1,
                                                   "of the Dirichlet prior on the words of a topic; auto learns it")),
                          kAuto),
                      Option::limit(
                          "tolerance", 0.03,
                          "for topics, stop when the later half of the epochs gained fewer nats a word than this")},
          .make = [](Model& model, const DataShape& data, const Options& options) -> std::shared_ptr<Strategy> {
            if (const auto* admixture = dynamic_cast<const Admixture*>(&model))
              return make_collapsed_gibbs(*admixture, data, options);
            return std::make_shared<Gibbs>(model, data, options);
          },
          .refusal =
              [](const Model& model, const Options& options) {
                return model.latent().is_combinatorial() || has_topics(model) ? Refusal()
                                                                              : needs_blocks(model, options);
              },
          .uses_guide = no_guide,
          .defaults = [](const Model& model, const Options&) -> Options {
            if (!has_topics(model)) return {};
            return {{"sweeps", "5"}, {"epochs", "1000"}, {"patience", "0"}, {"batch-size", "16384"}, {"average", "0"}};
          },
          .honours_kl_weight = false};
}

}  // namespace lvzoo::strategies
