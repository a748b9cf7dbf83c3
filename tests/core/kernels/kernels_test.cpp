#include <array>
#include <cmath>
#include <limits>

#include "twin.h"

namespace lvzoo::kernels::testing {
namespace {

using Shape = std::vector<int64_t>;

Tensor fused_bernoulli(const Tensors& in) { return bernoulli_log_prob(in[0], in[1]); }
Tensor textbook_bernoulli(const Tensors& in) {
  return (in[1] * torch::log_sigmoid(in[0]) + (1 - in[1]) * torch::log_sigmoid(-in[0])).sum(-1);
}
Tensor fused_linear(const Tensors& in) { return kernels::linear(in[0], in[1], in.size() > 2 ? in[2] : Tensor()); }
Tensor library_linear(const Tensors& in) { return torch::linear(in[0], in[1], in.size() > 2 ? in[2] : Tensor()); }
Tensor fused_lstm(const Tensors& in) { return lstm(in[0], in[1], in[2], in[3]); }
Tensor plain_lstm(const Tensors& in) { return plain::lstm(in[0], in[1], in[2], in[3]); }

Function fused_words(const Tensor& target) {
  return [=](const Tensors& in) { return word_log_prob(in[0], in[1], in[2], target); };
}
Function textbook_words(const Tensor& target) {
  return [=](const Tensors& in) { return library_linear(in).log_softmax(1).gather(1, target.unsqueeze(1)).squeeze(1); };
}

double correlation(const Tensor& first, const Tensor& second) {
  return ((first - 0.5) * (second - 0.5)).mean().item<double>() * 12;
}

TEST_CASE("bernoulli_log_prob matches the definition under every broadcast", "[kernels]") {
  torch::manual_seed(1);
  const std::vector<std::pair<Shape, Shape>> shapes{{{3, 5, 19}, {5, 19}},
                                                    {{3, 5, 19}, {3, 5, 19}},
                                                    {{5, 7}, {3, 5, 7}},
                                                    {{1, 5, 8}, {3, 5, 8}},
                                                    {{33}, {3, 5, 33}},
                                                    {{4, 1, 9}, {5, 9}},
                                                    {{4, 1, 9}, {4, 1, 9}},
                                                    {{5, 9}, {4, 1, 9}},
                                                    {{3, 1, 9}, {3, 5, 9}},
                                                    {{3, 5, 9}, {3, 1, 9}},
                                                    {{1}, {1}},
                                                    {{6}, {1, 1, 6}},
                                                    {{3, 7, 2001}, {7, 2001}},
                                                    {{11, 785}, {3, 11, 785}}};
  for (const auto& pair : shapes) {
    CAPTURE(pair.first, pair.second);
    const Tensors inputs{3 * torch::randn(pair.first), torch::rand(pair.second)};
    check_against_twin(fused_bernoulli, textbook_bernoulli, inputs);
    const Tensors twin = value_and_gradients(fused_bernoulli, inputs, torch::kDouble);
    const Tensors textbook = value_and_gradients(textbook_bernoulli, inputs, torch::kDouble);
    for (size_t i = 0; i < twin.size(); ++i) CHECK(error_of(twin[i], textbook[i]) < 1e-12);
  }
}

TEST_CASE("bernoulli_log_prob takes expanded and strided operands", "[kernels]") {
  torch::manual_seed(2);
  const Tensor value = torch::rand({9, 5}).t().expand({3, 5, 9});
  check_against_twin([&](const Tensors& in) { return bernoulli_log_prob(in[0], value); },
                     [&](const Tensors& in) { return textbook_bernoulli({in[0], value}); }, {torch::randn({5, 9})});
  check_against_twin(fused_bernoulli, textbook_bernoulli, {torch::randn({9}).expand({3, 5, 9}), value});
}

TEST_CASE("bernoulli_log_prob is exact at extreme and zero logits", "[kernels]") {
  for (const torch::Dtype type : {torch::kFloat, torch::kDouble}) {
    const Tensor logits = torch::tensor({100.0, 100.0, -1e6, -1e6}, type).unsqueeze(1);
    const Tensor value = torch::tensor({0.0, 1.0, 0.0, 1.0}, type).unsqueeze(1);
    CHECK((bernoulli_log_prob(logits, value) - torch::tensor({-100.0, 0.0, 0.0, -1e6})).abs().max().item<double>() <
          1e-30);
    CHECK(bernoulli_log_prob(logits * NAN, value).isnan().all().item<bool>());
  }
  check_against_twin(fused_bernoulli, textbook_bernoulli, {torch::zeros({2, 5000}), torch::ones({5000})});
}

TEST_CASE("noise is a pure function of its key", "[kernels]") {
  const Tensor noise = uniform(7, {50001}, torch::kFloat);
  in_each_setting([&] {
    CHECK(uniform(7, {50001}, torch::kFloat).equal(noise));
    CHECK(uniform(7, {3, 15}, torch::kDouble).flatten().equal(noise.slice(0, 0, 45).to(torch::kDouble)));
  });
  // Threefry-2x32's published answer for a zero key and counter.
  const Tensor first = uniform(0, {17}, torch::kDouble);
  CHECK(first[0].item<double>() == ((0x6b200159U >> 9) + 0.5) * 0x1p-23);
  CHECK(first[16].item<double>() == ((0x99ba4efeU >> 9) + 0.5) * 0x1p-23);
  CHECK(uniform(7, {0, 3}, torch::kFloat).numel() == 0);
}

TEST_CASE("noise is uniform, and independent across places and keys", "[kernels]") {
  constexpr int64_t count = 1 << 18;
  const Tensor noise = uniform(11, {count}, torch::kDouble);
  CHECK(noise.min().item<double>() > 0);
  CHECK(noise.max().item<double>() < 1);
  const Tensor cells = (noise * 16).floor().view({-1, 2});
  const Tensor pairs = (cells.select(1, 0) * 16 + cells.select(1, 1)).to(torch::kLong).bincount();
  constexpr double expected = count / 512.0;
  const auto chi_square = ((pairs - expected).square() / expected).sum().item<double>();
  CHECK(std::abs(chi_square - 255) < 4 * std::sqrt(2 * 255));

  const double limit = 4 / std::sqrt(count);
  for (const int64_t lag : {1, 8, 16, 32, 200}) CHECK(std::abs(correlation(noise, noise.roll(lag))) < limit);
  for (const uint64_t key : {uint64_t{12}, 11 + (uint64_t{1} << 32), 11 + (uint64_t{1} << 63)}) {
    const Tensor other = uniform(key, {count}, torch::kDouble);
    for (const int64_t lag : {-1, 0, 1}) CHECK(std::abs(correlation(noise, other.roll(lag))) < limit);
  }
}

TEST_CASE("bernoulli_sample draws with the logits' probabilities", "[kernels]") {
  const Tensor logits = torch::tensor({-200.0F, -2.0F, 0.0F, 1.0F, 200.0F}).requires_grad_();
  const Tensor draws = bernoulli_sample(3, logits, {40000, 5});
  CHECK_FALSE(draws.requires_grad());
  CHECK(draws.equal(draws.square()));
  CHECK(error_of(draws.mean(0), logits.sigmoid()) < 0.01);
  CHECK(draws.select(1, 0).sum().item<double>() == 0);
  CHECK(draws.select(1, 4).sum().item<double>() == 40000);

  in_each_setting([] {
    torch::manual_seed(2);
    for (const Shape& shape : {Shape{37, 211}, Shape{211}, Shape{3, 1, 211}}) {
      const Tensor many = torch::randn(shape);
      const Shape drawn = shape.size() == 1 ? Shape{5, 211} : Shape{3, 37, 211};
      CHECK(bernoulli_sample(4, many, drawn).equal(uniform(4, drawn, many.options()).lt_(many.sigmoid())));
    }
  });
}

TEST_CASE("linear matches LibTorch's", "[kernels]") {
  torch::manual_seed(3);
  for (const auto& size : std::vector<std::array<int64_t, 3>>{{1, 1, 1},
                                                              {2, 3, 5},
                                                              {32, 10, 64},
                                                              {7, 1, 33},
                                                              {9, 70, 1},
                                                              {1, 301, 259},
                                                              {23, 785, 67},
                                                              {261, 77, 263},
                                                              {1031, 34, 97},
                                                              {2003, 19, 45},
                                                              {5, 7001, 18}}) {
    CAPTURE(size);
    const Tensor input = torch::randn({size[0], size[1]}), weight = torch::randn({size[2], size[1]});
    const Tensor bias = torch::randn({size[2]}), bits = (input > 0).to(torch::kFloat);
    const Tensor nearly_bits = bits.clone();
    nearly_bits[-1][-1] = 0.5;
    for (const Tensor& rows : {input, bits - 0.5, bits - torch::rand({size[1]}), nearly_bits})
      check_against_twin(fused_linear, library_linear, {rows, weight, bias});
    check_against_twin(fused_linear, library_linear, {bits, weight});
  }
  check_against_twin(fused_linear, library_linear, {torch::randn({4, 3, 5}).transpose(0, 2), torch::randn({4, 6}).t()});
  // Large enough to be shared out in pieces, in each of its three products.
  check_against_twin(fused_linear, library_linear,
                     {torch::randn({499, 131}), torch::randn({523, 131}), torch::randn({523})});
  check_against_twin(fused_linear, library_linear, {torch::randn({4}), torch::randn({6, 4}), torch::randn({6})});
  check_against_twin(fused_linear, library_linear, {torch::ones({50, 99}), torch::randn({70, 99})});
}

TEST_CASE("a kernel gives only the gradients that are asked for, as often as asked", "[kernels]") {
  torch::manual_seed(4);
  const Tensors fixed{torch::randn({5, 4}), torch::randn({6, 4}), torch::randn({6})};
  const Tensor target = torch::randint(6, {5});
  for (const Function& kernel : {Function(fused_linear), fused_words(target)}) {
    const Tensors expected =
        value_and_gradients([&](const Tensors& in) { return kernel(in).sum(); }, fixed, torch::kDouble);
    for (size_t i = 0; i < fixed.size(); ++i) {
      Tensors inputs = fixed;
      inputs[i] = fixed[i].clone().requires_grad_();
      const Tensor total = kernel(inputs).mul_(1).sum();
      for (int pass = 0; pass < 2; ++pass) {
        CHECK(error_of(torch::autograd::grad({total}, {inputs[i]}, {}, /*retain_graph=*/true)[0], expected[i + 1]) <
              1e-5);
      }
    }
  }
}

TEST_CASE("a gradient through the kernels can be differentiated again", "[kernels]") {
  torch::manual_seed(5);
  const Function slope = [](const Tensors& in) {
    const Tensor logits = kernels::linear(in[0], in[1], {});
    const Tensor score = bernoulli_log_prob(logits, logits.sigmoid()).square().sum();
    return torch::autograd::grad({score}, {in[0]}, {}, /*retain_graph=*/true, /*create_graph=*/true)[0];
  };
  const Tensors inputs{torch::randn({3, 4}), torch::randn({5, 4})};
  const Tensors actual = value_and_gradients(slope, inputs, torch::kFloat);
  const Tensors expected = value_and_gradients(slope, inputs, torch::kDouble);
  for (size_t i = 0; i < actual.size(); ++i) CHECK(error_of(actual[i], expected[i]) < 1e-5);
}

TEST_CASE("lstm matches LibTorch's", "[kernels]") {
  torch::manual_seed(6);
  for (const auto& size :
       std::vector<std::array<int64_t, 4>>{{1, 1, 1, 1}, {1, 3, 4, 8}, {6, 2, 3, 5}, {5, 15, 21, 67}}) {
    CAPTURE(size);
    const int64_t gates = 4 * size[3];
    check_against_twin(fused_lstm, plain_lstm,
                       {torch::randn({size[0], size[1], size[2]}), torch::randn({gates, size[2]}) / 2,
                        torch::randn({gates, size[3]}) / 4, torch::randn({gates})});
  }
}

TEST_CASE("word_log_prob matches the log-softmax", "[kernels]") {
  torch::manual_seed(7);
  for (const auto& size : std::vector<std::array<int64_t, 3>>{{1, 1, 2}, {5, 3, 7}, {71, 19, 601}}) {
    CAPTURE(size);
    const Tensor target = torch::randint(size[2], {size[0]});
    const Tensors inputs{torch::randn({size[0], size[1]}), torch::randn({size[2], size[1]}), torch::randn({size[2]})};
    check_against_twin(fused_words(target), textbook_words(target), inputs);
    CHECK(error_of(plain::word_log_prob(inputs[0], inputs[1], inputs[2], target), textbook_words(target)(inputs)) <
          1e-5);
  }
  const Tensor target = torch::tensor({0, 2});
  const Tensors extreme{torch::randn({2, 3}), torch::randn({4, 3}), torch::tensor({-255.0, -infinity, 255.0, 0.0})};
  check_against_twin(fused_words(target), textbook_words(target), extreme);
  CHECK_THROWS(fused_words(torch::tensor({0, 4}))(extreme));
}

TEST_CASE("word_log_prob recomputes logits that are too many to keep", "[kernels]") {
  torch::manual_seed(8);
  constexpr int64_t copies = 1001;
  const Tensor target = torch::randint(5003, {7});
  const Tensors inputs{torch::randn({7, 3}), torch::randn({5003, 3}), torch::randn({5003})};
  const Function repeated = [&](const Tensors& in) {
    return word_log_prob(in[0].repeat({copies, 1}), in[1], in[2], target.repeat({copies})).view({copies, 7}).mean(0);
  };
  const Tensors actual = value_and_gradients(repeated, inputs, torch::kFloat);
  const Tensors expected = value_and_gradients(textbook_words(target), inputs, torch::kDouble);
  for (size_t i = 0; i < actual.size(); ++i) CHECK(error_of(actual[i], expected[i]) < 1e-4);
}

TEST_CASE("word_log_prob in bfloat16 is close, backward too", "[kernels]") {
  torch::manual_seed(9);
  const Tensor target = torch::randint(101, {37});
  const Tensors inputs{torch::randn({37, 16}), torch::randn({101, 16}) / 4, torch::randn({101})};
  const Function halved = [&](const Tensors& in) {
    use_bfloat16(true);
    Tensor scores = fused_words(target)(in);
    use_bfloat16(false);
    return scores;
  };
  const Tensors actual = value_and_gradients(halved, inputs, torch::kFloat);
  const Tensors expected = value_and_gradients(textbook_words(target), inputs, torch::kDouble);
  for (size_t i = 0; i < actual.size(); ++i) {
    CHECK(actual[i].scalar_type() == torch::kFloat);
    CHECK(error_of(actual[i], expected[i]) < 2e-2);
    CHECK(error_of(actual[i], expected[i]) > 1e-5);
  }
}

TEST_CASE("bag_sum adds each sentence's rows and ignores padding", "[kernels]") {
  torch::manual_seed(10);
  for (const int64_t width : {1, 7, 16, 21, 50, 131}) {
    CAPTURE(width);
    const Tensor lengths = torch::randint(91, {150}).index_fill(0, torch::tensor({0, 149}), 0);
    const Tensor padding = torch::arange(90) >= lengths.unsqueeze(1);
    const Tensor tokens = torch::randint(31, {150, 90});
    const Function kernel = [&](const Tensors& in) { return bag_sum(in[0], tokens.masked_fill(padding, -5), lengths); };
    const Function textbook = [&](const Tensors& in) {
      return in[0].index({tokens}).masked_fill(padding.unsqueeze(2), 0).sum(1);
    };
    const Tensor table = torch::randn({31, width});
    table[0][0] = -infinity;
    check_against_twin(kernel, textbook, {table});
    const Tensors twin = value_and_gradients(kernel, {table}, torch::kDouble);
    const Tensors expected = value_and_gradients(textbook, {table}, torch::kDouble);
    for (size_t i = 0; i < twin.size(); ++i) CHECK(error_of(twin[i], expected[i]) < 1e-12);
  }
}

TEST_CASE("bag_sum stays accurate on a long sentence and refuses bad indices", "[kernels]") {
  const Tensor table = torch::full({1, 9}, -7.3), tokens = torch::zeros({1, 100000}, torch::kLong);
  CHECK(error_of(bag_sum(table, tokens, torch::tensor({100000})), table.to(torch::kDouble) * 100000) < 1e-6);
  CHECK_THROWS(bag_sum(table, tokens + 1, torch::tensor({1})));
  CHECK_THROWS(bag_sum(table, tokens, torch::tensor({100001})));
}

TEST_CASE("transposed and its gradient match the library's", "[kernels]") {
  in_each_setting([] {
    torch::manual_seed(12);
    for (const Shape& shape : {Shape{1, 5}, Shape{50, 2011}, Shape{2011, 45}}) {
      const Tensor matrix = torch::randn(shape).requires_grad_(), upstream = torch::randn({shape[1], shape[0]});
      const Tensor result = transposed(matrix);
      CHECK(result.equal(matrix.t()));
      CHECK(torch::autograd::grad({result}, {matrix}, {upstream})[0].equal(upstream.t()));
    }
  });
}

TEST_CASE("adam_update and its twin follow LibTorch's AdamW", "[kernels]") {
  in_each_setting([] {
    for (const auto update : {adam_update, plain::adam_update}) {
      torch::manual_seed(11);
      const Tensor initial = torch::randn({131, 151});
      const AdamState state{initial.clone().requires_grad_(), torch::zeros_like(initial), torch::zeros_like(initial),
                            initial.clone()};
      const Tensor reference = initial.to(torch::kDouble).requires_grad_();
      const Tensor average = initial.to(torch::kDouble);
      torch::optim::AdamW optimizer({reference}, torch::optim::AdamWOptions(0.1).weight_decay(0.2).eps(1e-3));
      for (int64_t step = 1; step <= 4; ++step) {
        const Tensor gradient = torch::randn({151, 131}).t();
        update(state, gradient,
               {.learning_rate = 0.1,
                .epsilon = 1e-3,
                .weight_decay = 0.2,
                .gradient_scale = 0.5,
                .average_weight = 0.3,
                .step = step});
        reference.mutable_grad() = gradient.to(torch::kDouble) * 0.5;
        optimizer.step();
        average.lerp_(reference.detach(), 0.3);
      }
      CHECK(error_of(state.parameter, reference) < 1e-6);
      CHECK(error_of(state.average, average) < 1e-6);

      const Tensor table = torch::tensor({0.5F, 0.0F}).log();
      const AdamState ruled_out{table.clone(), torch::zeros({2}), torch::zeros({2}), table.clone()};
      update(ruled_out, torch::zeros({2}), {.learning_rate = 0.1, .weight_decay = 1, .average_weight = 0.5});
      CHECK(ruled_out.parameter.allclose(0.9 * table));
      CHECK(ruled_out.average.allclose(0.95 * table));
    }
  });
}

}  // namespace
TEST_CASE("the quadratic agrees with its twin, with and without padding and missing values") {
  torch::manual_seed(1);
  for (const auto& size :
       std::vector<std::array<int64_t, 4>>{{1, 1, 1, 0}, {7, 9, 3, 1}, {900, 12, 19, 0}, {900, 12, 19, 1}}) {
    CAPTURE(size);
    const auto [steps, columns, classes, masked] = size;
    const auto mask = [&](torch::IntArrayRef shape) { return masked == 1 ? torch::rand(shape) < 0.8 : Tensor(); };
    const Tensor centre = 1e6 * torch::randn({columns}, torch::kDouble);
    const RealVectors values{centre + torch::randn({2, steps, columns}, torch::kDouble), mask({2, steps}),
                             mask({2, steps, columns}), centre, 0.5 + torch::rand({columns}, torch::kDouble)};
    for (const Monomials monomials : {Monomials::Diagonal, Monomials::Crossed}) {
      const auto applied = [&](auto* function) -> Function {
        return [=](const Tensors& in) {
          return function(values, monomials, in[0].to(torch::kDouble), in[0].scalar_type());
        };
      };
      const int64_t terms = monomials == Monomials::Diagonal ? 3 * columns : (columns + 1) * (columns + 2) / 2;
      const Tensors coefficients{torch::randn({classes, terms})};
      check_against_twin(applied(quadratic), applied(plain::quadratic), coefficients);
      const Tensors fused = value_and_gradients(applied(quadratic), coefficients, torch::kDouble);
      const Tensors expected = value_and_gradients(applied(plain::quadratic), coefficients, torch::kDouble);
      for (size_t i = 0; i < fused.size(); ++i) CHECK(error_of(fused[i], expected[i]) < 1e-12);
    }
  }
}

}  // namespace lvzoo::kernels::testing
