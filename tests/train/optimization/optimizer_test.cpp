#include <lvzoo/train/optimization/optimizer.h>

#include <catch2/catch_test_macros.hpp>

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
