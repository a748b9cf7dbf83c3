#include <catch2/generators/catch_generators.hpp>

#include <array>
#include <cmath>
#include <limits>

#include "twin.h"

namespace lvzoo::kernels::testing {
namespace {

// Both take {start, transition, emission}.
Function fused_chain(const Tensor& rows, const Tensor& lengths) {
  return [=](const Tensors& in) { return chain_log_partition(in[0], in[1], in[2], rows, lengths); };
}
Function plain_chain(const Tensor& rows, const Tensor& lengths) {
  return [=](const Tensors& in) { return plain::chain_log_partition(in[0], in[1], in[2], rows, lengths); };
}

// Scores every path through the joint states.
Tensor enumerated(const Tensors& in, const Tensor& rows) {
  const int64_t chains = in[0].size(0), states = in[0].size(1), joint = in[2].size(1), length = rows.size(0);
  Tensor paths = torch::arange(std::llround(std::pow(joint, length)));
  Tensor score = torch::zeros(paths.sizes(), torch::kDouble);
  Tensors previous(chains);
  for (int64_t t = 0; t < length; ++t, paths = paths.floor_divide(joint)) {
    Tensor digits = paths % joint;
    score = score + in[2][rows[t].item<int64_t>()].index({digits});
    for (int64_t chain = chains - 1; chain >= 0; --chain, digits = digits.floor_divide(states)) {
      const Tensor state = digits % states;
      score = score + (t == 0 ? in[0][chain].index({state}) : in[1][chain].index({previous[chain], state}));
      previous[chain] = state;
    }
  }
  return score.logsumexp(0);
}

// Log-potentials of a two-state HMM from probabilities; emission rows are by state.
Tensors two_states(torch::ArrayRef<double> start, torch::ArrayRef<double> transition,
                   torch::ArrayRef<double> emission) {
  return {torch::tensor(start).log().view({1, 2}), torch::tensor(transition).log().view({1, 2, 2}),
          torch::tensor(emission).log().view({2, 2}).t()};
}

// Calls check(value and gradients) for the fused loop, and for the twin.
void for_each_version(const Tensors& inputs, const Tensor& rows, const Tensor& lengths,
                      const std::function<void(const Tensors&)>& check) {
  check(value_and_gradients(fused_chain(rows, lengths), inputs, torch::kFloat));
  check(value_and_gradients(plain_chain(rows, lengths), inputs, torch::kFloat));
}

TEST_CASE("the plain chain agrees with a sum over all paths", "[kernels]") {
  torch::manual_seed(1);
  for (const auto& size : std::vector<std::array<int64_t, 3>>{{1, 3, 3}, {2, 3, 9}, {3, 2, 8}}) {
    CAPTURE(size);
    const Tensors inputs{3 * torch::randn({size[0], size[1]}), 3 * torch::randn({size[0], size[1], size[1]}),
                         3 * torch::randn({5, size[2]})};
    const Tensor rows = torch::randint(5, {4, 5}), lengths = torch::tensor({3, 1, 0, 4});
    const Function brute_force = [&](const Tensors& in) {
      Tensors totals;
      for (int64_t b = 0; b < 4; ++b) totals.push_back(enumerated(in, rows[b].slice(0, 0, lengths[b].item<int64_t>())));
      return torch::stack(totals);
    };
    const Tensors actual = value_and_gradients(plain_chain(rows, lengths), inputs, torch::kDouble);
    const Tensors expected = value_and_gradients(brute_force, inputs, torch::kDouble);
    for (size_t i = 0; i < actual.size(); ++i) CHECK(error_of(actual[i], expected[i]) < 1e-12);
  }
}

TEST_CASE("a chain that never moves is not lost, however far it falls behind", "[kernels]") {
  const double wall = GENERATE(-80.0, -200.0, -2000.0);
  const int64_t chains = GENERATE(1, 2);
  const int64_t run = GENERATE(40, 500);
  CAPTURE(wall, chains, run);
  // The first chain's states emit a and b with the chances (1, exp(wall)) and (0.1, 0.9); a second chain changes
  // nothing.
  const Tensor emission = torch::tensor({{0.0, std::log(0.1)}, {wall, std::log(0.9)}}).repeat_interleave(chains, 1);
  const Tensor transition = torch::stack({torch::eye(2), torch::full({2, 2}, 0.5)}).log().narrow(0, 0, chains);
  const Tensor rows = (torch::arange(run + 1) == run).to(torch::kLong).expand({2, -1});
  const Tensor paths = torch::tensor({wall, static_cast<double>(run) * std::log(0.1) + std::log(0.9)}, torch::kDouble);
  for_each_version(
      {torch::full({chains, 2}, 0.5).log(), transition, emission}, rows, torch::tensor({run + 1, int64_t{1}}),
      [&](const Tensors& found) {
        CHECK(error_of(found[0], torch::stack({paths.logsumexp(0), torch::tensor(1.1, torch::kDouble).log()}) +
                                     std::log(0.5)) < 1e-5);
        CHECK(error_of(found[1][0], paths.softmax(0) + std::cos(1) * torch::tensor({1 / 1.1, 0.1 / 1.1})) < 1e-3);
      });
}

TEST_CASE("the float64 chain agrees with its twin, with few states or with nearly impossible moves", "[kernels]") {
  const int64_t states = GENERATE(1, 2, 3, 5, 8, 9);
  const double spread = GENERATE(1.0, 25.0, 300.0);
  CAPTURE(states, spread);
  torch::manual_seed(states);
  const auto drawn = [](torch::IntArrayRef shape, double scale) { return scale * torch::randn(shape, torch::kDouble); };
  Tensors inputs{drawn({1, states}, spread), drawn({1, states, states}, spread), drawn({7, states}, 30 * spread)};
  if (states > 1) inputs[2][3][0] = -infinity;
  const Tensor rows = torch::randint(7, {5, 120}), lengths = torch::tensor({120, 1, 0, 64, 7});
  const Tensors expected = value_and_gradients(plain_chain(rows, lengths), inputs, torch::kDouble);
  in_each_setting([&] {
    const Tensors actual = value_and_gradients(fused_chain(rows, lengths), inputs, torch::kDouble);
    for (size_t i = 0; i < actual.size(); ++i) CHECK(error_of(actual[i], expected[i]) < 1e-8);
  });
}

TEST_CASE("the fused chain agrees with its twin on ragged batches", "[kernels]") {
  torch::manual_seed(2);
  for (const auto& size :
       std::vector<std::array<int64_t, 3>>{{1, 2, 3}, {3, 4, 1}, {7, 1, 9}, {45, 131, 23}, {64, 32, 12}, {261, 9, 5}}) {
    CAPTURE(size);
    const auto [states, batch, steps] = size;
    const Tensor lengths = torch::randint(steps + 1, {batch});
    lengths[-1] = steps;
    const Tensor rows =
        torch::randint(40, {batch, steps}).masked_fill(torch::arange(steps) >= lengths.unsqueeze(1), -1);
    const Tensors inputs{torch::randn({1, states}) + 90, 2 * torch::randn({1, states, states}) + 100,
                         3 * torch::randn({41, states}) - 200};
    check_against_twin(fused_chain(rows, lengths), plain_chain(rows, lengths), inputs);
  }
}

TEST_CASE("the fused chain agrees with its twin when potentials are -inf", "[kernels]") {
  torch::manual_seed(3);
  const auto sparse = [](torch::IntArrayRef shape) {
    return torch::randn(shape).masked_fill(torch::rand(shape) < 0.5, -infinity);
  };
  const Tensors inputs{sparse({1, 5}), sparse({1, 5, 5}), sparse({12, 5})};
  inputs[0][0][0] = 0;
  inputs[2][0] = -infinity;
  const Tensor rows = torch::randint(12, {60, 4}), lengths = torch::randint(1, 5, {60});
  const auto impossible = fused_chain(rows, lengths)(inputs).isinf().sum().item<int64_t>();
  REQUIRE((impossible > 5 && impossible < 55));
  check_against_twin(fused_chain(rows, lengths), plain_chain(rows, lengths), inputs);
}

TEST_CASE("a chain gives the known probabilities of a small HMM", "[kernels]") {
  for_each_version(two_states({0.6, 0.4}, {0.7, 0.3, 0.4, 0.6}, {0.9, 0.1, 0.2, 0.8}),
                   torch::tensor({0, 1, 0}).expand({3, 3}), torch::tensor({1, 2, 3}), [](const Tensors& results) {
                     CHECK(error_of(results[0].exp(), torch::tensor({0.62, 0.209, 0.10893})) < 1e-6);
                   });
}

TEST_CASE("an impossible sentence gives -inf and no counts, and harms no other", "[kernels]") {
  for_each_version(two_states({1, 0}, {0.5, 0.5, 0, 1}, {1, 0, 0, 1}), torch::tensor({{0, 0, 1}, {1, 0, 0}}),
                   torch::tensor({3, 2}), [](const Tensors& results) {
                     CHECK(error_of(results[0], torch::tensor({std::log(0.25), -infinity})) < 1e-6);
                     CHECK(error_of(results[1], torch::tensor({{1.0, 0.0}})) < 1e-6);
                     CHECK(error_of(results[2][0], torch::tensor({{1.0, 1.0}, {0.0, 0.0}})) < 1e-6);
                     CHECK(error_of(results[3], torch::tensor({{2.0, 0.0}, {0.0, 1.0}})) < 1e-6);
                   });
}

TEST_CASE("a chain keeps its precision over 10,000 symbols", "[kernels]") {
  for_each_version(two_states({0.6, 0.4}, {0.7, 0.3, 0.4, 0.6}, {0.5, 0.5, 0.5, 0.5}),
                   torch::arange(10000).view({1, -1}) % 2, torch::tensor({10000}), [](const Tensors& results) {
                     CHECK(std::abs(results[0].item<double>() + 6931.4718) < 0.01);
                     CHECK(std::abs(results[2].sum().item<double>() - 9999) < 10);
                     CHECK(std::abs(results[3].sum().item<double>() - 10000) < 10);
                   });
}

TEST_CASE("an unreachable state that fits better does not overflow the counts", "[kernels]") {
  for_each_version(two_states({1, 0}, {1, 0, 0, 1}, {0.01, 0.99, 1, 0}), torch::zeros({1, 200}, torch::kLong),
                   torch::tensor({200}), [](const Tensors& results) {
                     CHECK(error_of(results[0], torch::tensor({200 * std::log(0.01)})) < 1e-6);
                     CHECK(error_of(results[2][0], torch::tensor({{199.0, 0.0}, {0.0, 0.0}})) < 1e-4);
                   });
}

TEST_CASE("the fused chain scores a sentence too improbable for float32", "[kernels]") {
  const Tensors inputs{torch::tensor({{0.0, -150.0}}), torch::tensor({{{0.0, -140.0}, {-1.0, 0.0}}}),
                       torch::tensor({{0.0, -1.0}, {-200.0, 0.0}})};
  const Tensor rows = torch::tensor({{0, 1, 0}, {0, 0, 0}}), lengths = torch::tensor({3, 3});
  CHECK(fused_chain(rows, lengths)(inputs).isfinite().all().item<bool>());
  check_against_twin(fused_chain(rows, lengths), plain_chain(rows, lengths), inputs);
}

TEST_CASE("the fused chain passes NaN on and refuses bad indices", "[kernels]") {
  const Tensors inputs{torch::zeros({1, 3}), torch::zeros({1, 3, 3}), torch::zeros({2, 3})};
  inputs[2][1][1] = NAN;
  const Tensor rows = torch::tensor({{0, 0}, {0, 1}}), lengths = torch::tensor({2, 2});
  CHECK(fused_chain(rows, lengths)(inputs).isnan().equal(torch::tensor({false, true})));
  CHECK_THROWS(fused_chain(rows + 1, lengths)(inputs));
  CHECK_THROWS(fused_chain(rows, lengths + 1)(inputs));
}

}  // namespace
}  // namespace lvzoo::kernels::testing
