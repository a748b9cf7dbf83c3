// The kernels that EM on tables uses in float64, against LibTorch.
#include <catch2/generators/catch_generators.hpp>

#include "twin.h"

namespace lvzoo::kernels::testing {
namespace {

void check_in_float64(const Function& kernel, const Function& twin, const Tensors& inputs) {
  const Tensors expected = value_and_gradients(twin, inputs, torch::kDouble);
  in_each_setting([&] {
    const Tensors actual = value_and_gradients(kernel, inputs, torch::kDouble);
    for (size_t i = 0; i < actual.size(); ++i) CHECK(error_of(actual[i], expected[i]) < 1e-13);
  });
}

TEST_CASE("log-sum-exp in float64 agrees with LibTorch on short rows of any size", "[kernels]") {
  const int64_t rows = GENERATE(1, 65, 5003), columns = GENERATE(1, 3, 17);
  CAPTURE(rows, columns);
  torch::manual_seed(rows);
  const Tensor values = torch::randn({rows, columns}, torch::kDouble) * torch::randn({rows, 1}).mul(3).exp();
  if (columns > 1) values.select(1, 1).masked_fill_(torch::rand({rows}) < 0.3, -infinity);
  check_in_float64([](const Tensors& in) { return log_sum_exp(in[0], -1); },
                   [](const Tensors& in) { return in[0].logsumexp(-1); }, {values});
}

TEST_CASE("log-sum-exp in float64 gives an impossible row no gradient, and passes NaN on", "[kernels]") {
  const Tensor values = torch::tensor({-infinity, -infinity, 0.0, std::nan(""), 0.0, 0.0}, torch::kDouble).view({3, 2});
  const Tensors found =
      value_and_gradients([](const Tensors& in) { return log_sum_exp(in[0], -1); }, {values}, torch::kDouble);
  CHECK(found[0][0].item<double>() == -infinity);
  CHECK_FALSE(found[1][0].any().item<bool>());
  CHECK(std::isnan(found[0][1].item<double>()));
  CHECK(std::abs(found[0][2].item<double>() - std::log(2)) < 1e-15);
}

TEST_CASE("a sum over bags in float64 agrees with a lookup", "[kernels]") {
  torch::manual_seed(2);
  const Tensor indices = torch::randint(9, {40, 6}), lengths = torch::randint(7, {40});
  const Tensor kept = (torch::arange(6) < lengths.unsqueeze(1)).unsqueeze(2);
  check_in_float64([&](const Tensors& in) { return bag_sum(in[0], indices, lengths); },
                   [&](const Tensors& in) { return (torch::embedding(in[0], indices) * kept).sum(1); },
                   {torch::randn({9, 3}, torch::kDouble)});
}

}  // namespace
}  // namespace lvzoo::kernels::testing
