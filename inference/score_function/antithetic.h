// What ARM and DisARM share. For bits with logits a, draw an antithetic pair (b, b') and estimate the ELBO's gradient
// in a by (f(b) - f(b')) d / 2, where f = log p(x, z) - log q(z | x) and each estimator has its own direction d.
// In a deep net each layer gets its own b', with the layers below kept and those above drawn afresh.
#pragma once

#include <lvzoo/inference/strategy.h>

namespace lvzoo::strategies {

struct AntitheticPair {
  Tensor first, second, direction;
};
// `logits` carry no gradient, and broadcast to `shape`.
using DrawPair = AntitheticPair (*)(const Tensor& logits, torch::IntArrayRef shape, Random& random);

StrategySpec antithetic_spec(std::string name, std::string summary, DrawPair draw_pair);

}  // namespace lvzoo::strategies
