// gibbs  Monte Carlo EM with persistent chains (Neal 1992). Each training example keeps its latent between visits,
//        redraws it block by block, and the model follows the gradient of log p(x, z) at the draws.
#include <lvzoo/inference/strategies.h>

namespace lvzoo::strategies {
namespace {

class Gibbs : public Strategy {
 public:
  Gibbs(const Model& model, const DataShape& data, const Options& options)
      : latent_(model.latent()), sweeps_(options.integer("sweeps")) {
    // Chains keep one state number for each token; all else keeps its indicators for each example.
    const bool chains = latent_.is_per_position();
    stored_ = register_buffer("latents", chains ? initial_weights({data.tokens, latent_.sizes[0]}, 0)
                                                : initial_weights({data.examples, latent_.units()}, 0));
  }

  Objective objective(const Step& step) override {
    const auto& model = dynamic_cast<const Blockwise&>(step.model);
    Latents z = recall(step.batch);
    std::vector<std::vector<Tensor>> visited(z.size());
    for (int64_t sweep = 0; sweep < sweeps_; ++sweep) {
      z = model.resample(step.batch, z, 1, step.random);
      for (size_t l = 0; l < z.size(); ++l) visited[l].push_back(z[l]);
    }
    keep(step.batch, z);
    for (size_t l = 0; l < z.size(); ++l) z[l] = torch::cat(visited[l]);
    if (step.samples_scored != nullptr) *step.samples_scored += sweeps_;
    const Tensor log_p = step.model.log_joint(step.batch, z).mean(0);
    return {log_p, log_p.detach()};
  }

  // Successive draws are dependent, which the audit's test does not allow for.
  Target model_target() const override { return {Target::Kind::Other}; }

 private:
  // Where each position [B, T] is stored. The padding repeats the sentence's last token.
  Tensor positions(const Batch& batch) const {
    const Tensor offsets = torch::arange(batch.x.size(1)).minimum(batch.lengths.unsqueeze(1) - 1);
    return (batch.first_tokens.unsqueeze(1) + offsets).to(stored_.device());
  }

  Latents recall(const Batch& batch) const {
    if (!latent_.is_per_position()) {
      return torch::split_with_sizes_copy(stored_.index({batch.rows}).unsqueeze(0), latent_.sizes, 2);
    }
    const Tensor states = indicators(stored_.index({positions(batch)}), latent_.sizes[1], stored_.options());
    return {(states * batch.mask.unsqueeze(2).unsqueeze(3)).transpose(1, 2).unsqueeze(0)};
  }

  void keep(const Batch& batch, const Latents& z) {
    if (!latent_.is_per_position()) {
      stored_.index_put_({batch.rows}, torch::cat(z, 2).squeeze(0));
      return;
    }
    const Tensor states = z.front().squeeze(0).argmax(3).transpose(1, 2).to(stored_.dtype());
    stored_.index_put_({positions(batch).index({batch.mask})}, states.index({batch.mask}));
  }

  LatentSpace latent_;
  int64_t sweeps_;
  Tensor stored_;
};

}  // namespace

StrategySpec gibbs() {
  return {.name = "gibbs",
          .summary = "Monte Carlo EM with persistent Gibbs chains",
          .options = {Option::integer("sweeps", 2, 1, "passes over the blocks at each step")},
          .make = [](Model& model, const DataShape& data,
                     const Options& options) { return std::make_shared<Gibbs>(model, data, options); },
          .refusal = needs_blocks,
          .uses_guide = no_guide,
          .honours_kl_weight = false};
}

}  // namespace lvzoo::strategies
