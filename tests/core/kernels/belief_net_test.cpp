#include <lvzoo/core/kernels/structures/belief_net.h>

#include "twin.h"

namespace lvzoo::kernels::testing {
namespace {

Tensor precise(const Tensor& x) { return x.to(torch::kDouble); }

// The logits and the bounds on E softplus(a), after two rounds on a layer of units with the weights in[0] to their
// children and in[1] to each other, if `lateral`. Each sum must then still be what tilted_moments finds afresh.
Tensors after_sweeps(Tensors in, torch::Dtype type, bool lateral) {
  for (Tensor& tensor : in) tensor = tensor.to(type).clone();
  const std::array connections{Connections(in[0]), Connections(in[1])};
  const Tensor &logits = in[2], &values = in[3];
  const std::array biases{in[4], in[5]};
  const auto afresh = [&](size_t group, const Tensor& xi) {
    return TiltedSum::of(biases.at(group), xi, plain::tilted_moments(in[group], logits, xi));
  };
  const std::array sums{afresh(0, torch::full_like(values, 0.5)), afresh(1, torch::full_like(logits, 0.5))};
  const size_t count = lateral ? 2 : 1;
  for (int round = 0; round < 2; ++round) {
    for (size_t group = 0; group < count; ++group)
      tighten(connections.at(group), biases.at(group), logits, sums.at(group));
    const std::vector<ChildUnits> groups{{connections[0], 0, values, sums[0]},
                                         {connections[1], 0, logits.sigmoid(), sums[1]}};
    mean_field_sweep(logits, lateral ? biases[1] + logits.sigmoid().mm(in[1].t()) : biases[1], {groups.data(), count},
                     15);
  }
  Tensors results{logits};
  for (size_t group = 0; group < count; ++group) {
    const TiltedSum &kept = sums.at(group), fresh = afresh(group, kept.xi);
    CHECK(error_of(kept.log_total, fresh.log_total.to(torch::kDouble)) < 1e-4);
    CHECK(error_of(kept.shares, fresh.shares.to(torch::kDouble)) < 1e-4);
    results.push_back(kept.xi * (biases.at(group) + logits.sigmoid().mm(in[group].t())) + kept.log_total);
  }
  return results;
}

}  // namespace

TEST_CASE("the Gibbs sweep flips the same bits as its twin") {
  torch::manual_seed(1);
  for (const auto& [width, scale] :
       {std::pair<int64_t, double>{1, 1}, {37, 0.5}, {784, 0.1}, {130, 4}, {130, 7}, {9, 30}, {70, 200}}) {
    CAPTURE(width, scale);
    const Tensor bits = torch::rand({3, 7, 11}).round();
    const Tensor field = torch::randn({7, 11});
    const Tensor children = torch::rand({7, width}).round();
    const Tensor weight = scale * torch::randn({width, 11});
    const Tensor logits = (bits - 0.5).matmul(weight.t()) + torch::randn({width});
    const Tensor noise = torch::rand_like(bits);
    const double power = 0.7 / std::max(1.0, scale * scale);
    const Tensor expected = plain::gibbs_sweep(precise(bits), precise(field), precise(children), precise(logits),
                                               precise(weight), power, precise(noise));
    REQUIRE((expected != bits).sum().item<int64_t>() > 30);
    in_each_setting(
        [&] { CHECK(precise(gibbs_sweep(bits, field, children, logits, weight, power, noise)).equal(expected)); });
  }
}

TEST_CASE("the Gibbs sweep agrees with its twin when only some units have a large weight") {
  torch::manual_seed(5);
  const Tensor bits = torch::rand({200, 12}).round(), field = torch::randn({12}), noise = torch::rand_like(bits);
  const Tensor children = torch::rand({200, 21}).round(), weight = 0.7 * torch::randn({21, 12});
  // The first child stays off for certain, so its weights leave the flips to the others.
  children.select(1, 0).zero_();
  weight[0].slice(0, 0, std::nullopt, 2).fill_(-25);
  const Tensor logits = bits.mm(weight.t());
  logits.select(1, 0).sub_(30);
  const Tensor expected = plain::gibbs_sweep(precise(bits), precise(field), precise(children), precise(logits),
                                             precise(weight), 1, precise(noise));
  in_each_setting(
      [&] { CHECK(precise(gibbs_sweep(bits, field, children, logits, weight, 1, noise)).equal(expected)); });
}

TEST_CASE("the Gibbs sweep follows a child back from a logit at which its probability underflows") {
  // Their fields switch four parents on, which takes the logit from -88 to -20. The fifth would cost log 2 more.
  const Tensor weight = torch::tensor({{17.F, 17.F, 17.F, 17.F, 20.F}}), bits = torch::zeros({1, 5});
  const Tensor field = torch::tensor({{50.F, 50.F, 50.F, 50.F, 0.3F}});
  for (const float sign : {1.F, -1.F}) {
    const Tensor child = torch::full({1, 1}, (1 - sign) / 2), logit = torch::full({1, 1}, -88 * sign);
    in_each_setting([&] {
      const Tensor swept = gibbs_sweep(bits, field, child, logit, sign * weight, 1, torch::full_like(bits, 0.5));
      CHECK(swept.equal(torch::tensor({{1.F, 1.F, 1.F, 1.F, 0.F}})));
    });
  }
}

TEST_CASE("tilted moments are those of a sum over all values of the parents", "[kernels]") {
  torch::manual_seed(2);
  const Tensor logits = 3 * torch::randn({2, 6}), xi = torch::rand({2, 19});
  const Tensor parents =
      torch::arange(64).unsqueeze(1).bitwise_right_shift(torch::arange(6)).bitwise_and(1).to(torch::kDouble);
  const Tensor log_q = plain::bernoulli_log_prob(logits.to(torch::kDouble).unsqueeze(1), parents).unsqueeze(1);
  const Tensor tilts = torch::stack({-xi, 1 - xi}).to(torch::kDouble).unsqueeze(3);
  for (const double scale : {0.1, 5.0, 30.0}) {
    CAPTURE(scale);
    check_against_twin([&](const Tensors& in) { return tilted_moments(Connections(in[0]), logits, xi); },
                       [&](const Tensors& in) { return (log_q + tilts * in[0].mm(parents.t())).logsumexp(3); },
                       {scale * torch::randn({19, 6})});
  }
}

TEST_CASE("tilted moments keep their range under many large weights", "[kernels]") {
  torch::manual_seed(3);
  const Tensor logits = 8 * torch::randn({5, 203}), xi = torch::rand({5, 70});
  check_against_twin(
      [&](const Tensors& in) { return tilted_moments(Connections(in[0]), logits, xi); },
      [&](const Tensors& in) { return plain::tilted_moments(in[0], logits.to(torch::kDouble), xi.to(torch::kDouble)); },
      {40 * torch::rand({70, 203}) - 20});
}

TEST_CASE("fused mean-field sweeps follow their twins, and keep their sums true", "[kernels]") {
  torch::manual_seed(4);
  for (const auto& [children, units] : {std::pair<int64_t, int64_t>{1, 1}, {37, 11}, {150, 42}}) {
    const Tensors inputs{0.5 * torch::randn({children, units}),
                         0.5 * torch::randn({units, units}).tril(-1),
                         torch::randn({7, units}),
                         torch::rand({7, children}).round(),
                         torch::randn({children}),
                         torch::randn({units})};
    for (const bool lateral : {false, true}) {
      CAPTURE(children, units, lateral);
      const Tensors expected = after_sweeps(inputs, torch::kDouble, lateral);
      in_each_setting([&] {
        // A move of xi that gains less than float32 can tell may be taken or left, which bounds the agreement.
        const Tensors actual = after_sweeps(inputs, torch::kFloat, lateral);
        for (size_t i = 0; i < actual.size(); ++i) CHECK(error_of(actual[i], expected[i]) < 2e-3);
      });
    }
  }
}

TEST_CASE("a moment that has underflowed comes back when its parents switch off", "[kernels]") {
  const Connections connections(torch::ones({1, 300}));
  const Tensor logits = torch::zeros({1, 300}), bias = torch::full({1}, -10.0), half = torch::full({1, 1}, 0.5);
  const TiltedSum sum = TiltedSum::of(bias, half, tilted_moments(connections, logits, half));
  const std::array groups{ChildUnits{connections, 0, torch::ones({1, 1}), sum}};
  for (int round = 0; round < 4; ++round) {
    tighten(connections, bias, logits, sum);
    mean_field_sweep(logits, torch::full({300}, -6.0), groups, 15);
  }
  // The child is on against the odds, so each parent gains nearly its whole weight.
  CHECK(std::abs(logits.mean().item<double>() + 5) < 0.05);
}

}  // namespace lvzoo::kernels::testing
