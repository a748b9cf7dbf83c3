// disarm  For bits with logits a, draw an antithetic pair (b, b') and estimate the ELBO's gradient in a by
//           (f(b) - f(b')) (b - b') sigmoid(|a|) / 2,   where f = log p(x, z) - log q(z | x).
//         In a deep net each layer gets its own b', with the layers below kept and those above drawn afresh
//         (Dong, Mnih and Tucker 2020).
#include <lvzoo/inference/strategies.h>

#include <numbers>

namespace lvzoo::strategies {
namespace {

struct Pair {
  Tensor logits, first, second;
};

// Draws a pair for every layer, and continues with the first of each.
class PairSampler : public Sampler {
 public:
  using Sampler::Sampler;

  Tensor bits(const Tensor& logits, torch::IntArrayRef shape) override {
    // Under noise u and 1 - u, a pair disagrees with probability 2 sigmoid(-|a|), and then either way with equal
    // chance. Otherwise both take the likelier value.
    const Tensor size = logits.detach().abs();
    const Tensor differ = random().bits((std::numbers::ln2 - size.expm1().log()).clamp(-80, 80), shape);
    const Tensor coin = random().bits(torch::zeros_like(size), shape);
    const Tensor agreed = (1 - differ) * (logits > 0);
    pairs.push_back({logits, agreed + differ * coin, agreed + differ * (1 - coin)});
    return pairs.back().first;
  }

  std::vector<Pair> pairs;
};

// Repeats the first of each pair below one layer, takes the second there, and draws afresh above.
class BranchSampler : public Sampler {
 public:
  BranchSampler(Random& random, const std::vector<Pair>& pairs, size_t branch)
      : Sampler(random), pairs_(pairs), branch_(branch) {}

  Tensor bits(const Tensor& logits, torch::IntArrayRef shape) override {
    const size_t layer = next_++;
    if (layer > branch_) return Sampler::bits(logits, shape);
    return layer < branch_ ? pairs_[layer].first : pairs_[layer].second;
  }

 private:
  const std::vector<Pair>& pairs_;
  size_t branch_;
  size_t next_ = 0;
};

class Disarm : public Strategy {
 public:
  explicit Disarm(const Options& options) : pairs_(options.integer("samples") / 2) {}

  Objective objective(const Step& step) override {
    PairSampler sampler(step.random);
    const Scored trunk = draw_and_score(step, pairs_, sampler);
    Tensor surrogate = trunk.log_p / 2;
    for (size_t layer = 0; layer < sampler.pairs.size(); ++layer) {
      BranchSampler other(step.random, sampler.pairs, layer);
      const Scored branch = score(step, trunk.q, trunk.q->draw(pairs_, other));
      const auto& [logits, first, second] = sampler.pairs[layer];
      const Tensor direction = ((first - second) * logits.detach().abs().sigmoid() * logits).sum(2);
      surrogate = surrogate + (trunk.log_weight - branch.log_weight).detach() / 2 * direction;
      if (layer == 0) surrogate = surrogate + branch.log_p / 2;
    }
    return trunk.with_elbo(surrogate);
  }

 private:
  int64_t pairs_;
};

}  // namespace

StrategySpec disarm() {
  return {.name = "disarm",
          .summary = "antithetic gradient for binary units",
          .options = {samples_option(2, 2)},
          .make = from_options<Disarm>,
          .refusal = [](const Model& model, const Options& options) -> Refusal {
            if (model.latent().kind != LatentKind::Bits) return "it is defined for binary units only";
            if (options.integer("samples") % 2 != 0) return "it draws pairs, so --samples must be even";
            return std::nullopt;
          }};
}

}  // namespace lvzoo::strategies
