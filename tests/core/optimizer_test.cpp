#include <lvzoo/core/optimizers/optimizer.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "tests/support/tiny.h"

using namespace lvzoo;
using namespace lvzoo::testing;

TEST_CASE("the optimizer matches LibTorch's, and clips") {
  Random random(1);
  const Tensor ours = random.normal({40}, torch::kFloat).requires_grad_();
  const Tensor theirs = ours.detach().clone().requires_grad_();
  Optimizer optimizer({{"w", ours}}, {.weight_decay = 0.1, .clip = 3});
  torch::optim::AdamW reference({theirs}, torch::optim::AdamWOptions(0.05).weight_decay(0.1));
  for (int step = 0; step < 10; ++step) {
    optimizer.ascend(gradients_of(-ours.pow(4).sum(), {ours}), 0.05);
    reference.zero_grad();
    theirs.pow(4).sum().backward();
    torch::nn::utils::clip_grad_norm_({theirs}, 3);
    reference.step();
  }
  CHECK(distance(ours, theirs) < 1e-5);
}

TEST_CASE("an L1 penalty ends at the lasso's soft threshold, and spares the biases") {
  Random random(1);
  const Tensor target = random.normal({5, 8}, torch::kFloat);
  const Tensor weight = torch::zeros({5, 8}).requires_grad_();
  const Tensor bias = torch::zeros({8}).requires_grad_();
  const UpdateRule rule = GENERATE(UpdateRule::Adam, UpdateRule::Sgd);
  Optimizer optimizer({{"bias", bias}, {"weight", weight}}, {.rule = rule, .l1_penalty = 0.5});
  for (int step = 0; step < 5000; ++step) {
    const Tensor error = (weight - target).square().sum() + (bias - target[0]).square().sum();
    optimizer.ascend(gradients_of(-error / 2, optimizer.parameters()), 0.02 * std::pow(0.9985, step));
  }
  CHECK(distance(weight, torch::softshrink(target, 0.5)) < 1e-3);
  CHECK(distance(bias, target[0]) < 1e-3);
}
