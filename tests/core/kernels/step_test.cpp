// The small kernels of a training step, and the walk back through them.
#include "twin.h"

namespace lvzoo::kernels::testing {
namespace {

// A graph with a shared node, a broadcast, a view, a node of two outputs, a change of type and an unused leaf.
Tensor tangled(const Tensors& in) {
  const Tensor hidden = kernels::tanh(kernels::linear(in[0], in[1], in[2]));
  const auto halves = (hidden + in[2]).chunk(2, 1);
  return (halves[0].to(torch::kDouble).exp() * halves[1]).sum(1).to(torch::kFloat) + log_sum_exp(hidden + hidden, 1) +
         in[0].t()[0] + hidden.sgn().sum(1);
}

Tensors tangled_leaves() {
  torch::manual_seed(1);
  Tensors leaves{torch::randn({5, 3}), torch::randn({4, 3}), torch::randn({4}), torch::randn({2})};
  for (Tensor& leaf : leaves) leaf.requires_grad_();
  return leaves;
}

}  // namespace

TEST_CASE("the walk back gives the engine's gradients, and frees the graph", "[kernels]") {
  const Tensors leaves = tangled_leaves();
  const Tensors expected = torch::autograd::grad({tangled(leaves).mean()}, {leaves[0], leaves[1], leaves[2]});
  const Tensor values = tangled(leaves);
  const Tensors all = gradients_of_mean(values, leaves);
  for (size_t i = 0; i < expected.size(); ++i) CHECK(error_of(all[i], expected[i].to(torch::kDouble)) < 1e-6);
  CHECK_FALSE(all[3].defined());
  CHECK_FALSE(leaves[0].grad().defined());
  CHECK_THROWS(gradients_of_mean(values, leaves));
  CHECK(error_of(gradients_of_mean(tangled(leaves), {leaves[2]})[0], expected[2].to(torch::kDouble)) < 1e-6);
}

TEST_CASE("the walk back honours hooks, and refuses a tensor that has changed", "[kernels]") {
  const Tensors leaves = tangled_leaves();
  const Tensor plain = gradients_of_mean(tangled(leaves), leaves)[1];
  const auto doubled = [](const Tensor& gradient) { return 2 * gradient; };
  const Tensor hooked = tangled(leaves);
  hooked.register_hook(doubled);
  CHECK(gradients_of_mean(hooked, leaves)[1].allclose(2 * plain));
  const Tensor stale = tangled(leaves);
  leaves[0].detach().mul_(1);
  CHECK_THROWS(gradients_of_mean(stale, leaves));
  leaves[1].register_hook(doubled);
  CHECK(gradients_of_mean(tangled(leaves), leaves)[1].allclose(2 * plain));
}

TEST_CASE("log_sum_exp matches LibTorch's along every axis, far from zero too", "[kernels]") {
  torch::manual_seed(2);
  for (const auto& shape : std::vector<std::vector<int64_t>>{{1}, {37}, {5, 24}, {1000, 50}, {3, 4, 19}}) {
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      CAPTURE(shape, axis);
      for (const double offset : {0.0, -1e5}) {
        check_against_twin([=](const Tensors& in) { return log_sum_exp(in[0], axis, 1.5); },
                           [=](const Tensors& in) { return in[0].logsumexp(axis) + 1.5; },
                           {5 * torch::randn(shape) + offset});
      }
    }
  }
}

TEST_CASE("log_sum_exp of nothing possible is -inf with no gradient, and NaN is passed on", "[kernels]") {
  torch::manual_seed(3);
  const Tensor x = torch::randn({150, 21});
  x.slice(0, 0, 70) = -infinity;
  x.select(1, 4) = -infinity;
  for (const int64_t axis : {0, 1}) {
    check_against_twin([=](const Tensors& in) { return log_sum_exp(in[0], axis); },
                       [=](const Tensors& in) { return plain::log_sum_exp(in[0], axis, 0); }, {x});
  }
  x[100][7] = NAN;
  in_each_setting([&] {
    for (const int64_t axis : {0, 1}) CHECK(log_sum_exp(x, axis).isnan().sum().item<int64_t>() == 1);
  });
}

TEST_CASE("the softmax and log-softmax of columns match LibTorch's", "[kernels]") {
  torch::manual_seed(4);
  for (const auto& [rows, columns] : {std::pair<int64_t, int64_t>{1, 1}, {5, 24}, {1531, 45}}) {
    const Tensor matrix = 4 * torch::randn({rows, columns});
    check_against_twin([](const Tensors& in) { return log_softmax_of_columns(in[0], in[1]); },
                       [](const Tensors& in) { return (in[0] + in[1].unsqueeze(1)).log_softmax(0); },
                       {matrix, torch::randn({rows})});
    in_each_setting([&] { CHECK(error_of(softmax_of_columns(matrix), matrix.to(torch::kDouble).softmax(0)) < 1e-6); });
  }
}

TEST_CASE("the Gaussian log-density matches its twin under every broadcast", "[kernels]") {
  torch::manual_seed(5);
  using Sizes = std::vector<int64_t>;
  for (const auto& [parameters, values] : std::vector<std::pair<Sizes, Sizes>>{
           {{7, 50}, {5, 7, 50}}, {{1, 3}, {5, 7, 3}}, {{7, 16}, {7, 16}}, {{7, 2}, {9, 1, 2}}, {{1, 1}, {1, 1, 1}}}) {
    CAPTURE(parameters, values);
    check_against_twin([](const Tensors& in) { return gaussian_log_prob(in[0], in[1], in[2]); },
                       [](const Tensors& in) { return plain::gaussian_log_prob(in[0], in[1], in[2]); },
                       {torch::randn(parameters), torch::randn(parameters), torch::randn(values)});
  }
}

TEST_CASE("tanh and a shift match LibTorch's", "[kernels]") {
  torch::manual_seed(6);
  const Tensor x = torch::cat({3 * torch::randn({20'003}), torch::tensor({0.0, 100.0, -100.0})});
  check_against_twin([](const Tensors& in) { return kernels::tanh(in[0]); },
                     [](const Tensors& in) { return in[0].tanh(); }, {x}, 1e-6);
  in_each_setting([&] { CHECK(shifted(x, -0.3).equal(x - 0.3)); });
}

TEST_CASE("a table's M-step keeps what is ruled out, and its sum leaves that out", "[kernels]") {
  torch::manual_seed(7);
  const Tensor counts = (10 * torch::randn({70, 1001})).exp() * (torch::rand({70, 1001}) > 0.2);
  const Tensor ruled_out = torch::rand_like(counts) < 0.1;
  in_each_setting([&] {
    for (const double pseudo_count : {0.0, 0.01}) {
      const Tensor logits = torch::randn_like(counts).masked_fill(ruled_out, -infinity);
      set_to_log_counts(logits, counts, pseudo_count);
      const Tensor expected = (counts.to(torch::kDouble) + pseudo_count).log().masked_fill(ruled_out, -infinity);
      CHECK(error_of(logits, expected) < 1e-6);
      CHECK(std::abs((finite_sum(logits) - expected.nan_to_num(0, 0, 0).sum()).item<double>()) < 0.02);
    }
  });
}

TEST_CASE("a moving average weighs each batch by the decay", "[kernels]") {
  for (const torch::Dtype type : {torch::kFloat, torch::kDouble}) {
    const Tensor average = torch::zeros({}, type), weight = torch::zeros({}, type);
    update_moving_average(average, weight, torch::tensor({1, 3}).to(type), 0.5);
    update_moving_average(average, weight, torch::tensor({8}).to(type), 0.5);
    CHECK(sum_in_float64(average).item<double>() == (0.5 * 2 + 8) / 1.5);
  }
}

}  // namespace lvzoo::kernels::testing
