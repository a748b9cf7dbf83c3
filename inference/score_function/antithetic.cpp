#include <lvzoo/inference/score_function/antithetic.h>

namespace lvzoo::strategies {
namespace {

// Draws a pair for every layer, and continues with the first of each.
class PairSampler : public Sampler {
 public:
  PairSampler(Random& random, DrawPair draw_pair) : Sampler(random), draw_pair_(draw_pair) {}

  Tensor bits(const Tensor& layer_logits, torch::IntArrayRef shape) override {
    logits.push_back(layer_logits);
    return pairs.emplace_back(draw_pair_(layer_logits.detach(), shape, random())).first;
  }

  std::vector<Tensor> logits;
  std::vector<AntitheticPair> pairs;

 private:
  DrawPair draw_pair_;
};

// Repeats the first of each pair below one layer, takes the second there, and draws afresh above.
class BranchSampler : public Sampler {
 public:
  BranchSampler(Random& random, const std::vector<AntitheticPair>& pairs, size_t branch)
      : Sampler(random), pairs_(pairs), branch_(branch) {}

  Tensor bits(const Tensor& logits, torch::IntArrayRef shape) override {
    const size_t layer = next_++;
    if (layer > branch_) return Sampler::bits(logits, shape);
    return layer < branch_ ? pairs_[layer].first : pairs_[layer].second;
  }

 private:
  const std::vector<AntitheticPair>& pairs_;
  size_t branch_;
  size_t next_ = 0;
};

class Antithetic : public Strategy {
 public:
  Antithetic(int64_t pairs, DrawPair draw_pair) : pairs_(pairs), draw_pair_(draw_pair) {}

  Objective objective(const Step& step) override {
    PairSampler sampler(step.random, draw_pair_);
    const Scored trunk = draw_and_score(step, pairs_, sampler);
    Tensor surrogate = trunk.log_p / 2;
    for (size_t layer = 0; layer < sampler.pairs.size(); ++layer) {
      BranchSampler other(step.random, sampler.pairs, layer);
      const Scored branch = score(step, trunk.q, trunk.q->draw(pairs_, other));
      const Tensor along = (sampler.pairs[layer].direction * sampler.logits[layer]).sum(2);
      surrogate = surrogate + (trunk.log_weight - branch.log_weight).detach() / 2 * along;
      if (layer == 0) surrogate = surrogate + branch.log_p / 2;
    }
    return trunk.with_elbo(surrogate);
  }

 private:
  int64_t pairs_;
  DrawPair draw_pair_;
};

}  // namespace

StrategySpec antithetic_spec(std::string name, std::string summary, DrawPair draw_pair) {
  return {.name = std::move(name),
          .summary = std::move(summary),
          .options = {samples_option(2, 2)},
          .make =
              [draw_pair](Model&, const DataShape&, const Options& options) {
                return std::make_shared<Antithetic>(options.integer("samples") / 2, draw_pair);
              },
          .refusal = [](const Model& model, const Options& options) -> Refusal {
            if (!model.latent().is_binary()) return "it is defined for binary units only";
            if (options.integer("samples") % 2 != 0) return "it draws pairs, so --samples must be even";
            return std::nullopt;
          }};
}

}  // namespace lvzoo::strategies
