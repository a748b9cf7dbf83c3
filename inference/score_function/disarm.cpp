// disarm  The antithetic gradient with the direction (b - b') sigmoid(|a|), which is ARM's averaged over the noise
//         given the pair (Dong, Mnih and Tucker 2020).
#include <lvzoo/inference/score_function/antithetic.h>
#include <lvzoo/inference/strategies.h>

#include <numbers>

namespace lvzoo::strategies {
namespace {

// Under noise u and 1 - u, a pair disagrees with probability 2 sigmoid(-|a|), and then either way with equal chance.
// Otherwise both take the likelier value.
AntitheticPair disarm_pair(const Tensor& logits, torch::IntArrayRef shape, Random& random) {
  const Tensor size = logits.abs();
  const Tensor differ = random.bits((std::numbers::ln2 - size.expm1().log()).clamp(-80, 80), shape);
  const Tensor coin = random.bits(torch::zeros_like(size), shape);
  const Tensor agreed = (1 - differ) * (logits > 0);
  const Tensor first = agreed + differ * coin;
  const Tensor second = agreed + differ * (1 - coin);
  return {first, second, (first - second) * size.sigmoid()};
}

}  // namespace

StrategySpec disarm() { return antithetic_spec("disarm", "arm with its noise summed out", disarm_pair); }

}  // namespace lvzoo::strategies
