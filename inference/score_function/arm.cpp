// arm  The antithetic gradient in which uniform noise u gives the pair b = [u > sigmoid(-a)] and b' = [u < sigmoid(a)],
//      and the direction 2 u - 1 (Yin and Zhou 2019).
#include <lvzoo/inference/score_function/antithetic.h>
#include <lvzoo/inference/strategies.h>

namespace lvzoo::strategies {
namespace {

AntitheticPair arm_pair(const Tensor& logits, torch::IntArrayRef shape, Random& random) {
  const Tensor uniform = random.uniform(shape, logits.options());
  return {(uniform > (-logits).sigmoid()).to(logits.dtype()), (uniform < logits.sigmoid()).to(logits.dtype()),
          2 * uniform - 1};
}

}  // namespace

StrategySpec arm() { return antithetic_spec("arm", "antithetic gradient for binary units", arm_pair); }

}  // namespace lvzoo::strategies
