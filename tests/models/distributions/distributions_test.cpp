#include <lvzoo/core/error.h>
#include <lvzoo/core/log_space.h>
#include <lvzoo/models/distributions/bernoulli.h>
#include <lvzoo/models/distributions/concrete.h>
#include <lvzoo/models/distributions/markov_chain.h>
#include <lvzoo/models/structures/quadrature.h>
#include <lvzoo/models/structures/tree.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <numbers>

#include "tests/support/tiny.h"

using namespace lvzoo;
using namespace lvzoo::testing;

TEST_CASE("extreme logits and a unit shift give their known values") {
  CHECK(Bernoulli(torch::full({1, 1}, 100.0)).log_density(torch::zeros({1, 1})).item<double>() == -100);
  const Tensor zero = torch::zeros({1, 1});
  CHECK(Gaussian(zero + 1, zero).kl({zero, zero}).item<double>() == 0.5);
}

TEST_CASE("Gumbel noise at the ends of its range gives a finite sample and gradient") {
  const Tensor logits = torch::tensor({255.0F, -255.0F, 0.0F}).requires_grad_();
  const Tensor uniform = torch::tensor({{0.0F, 1.0F, 0.0F}, {1.0F, 0.0F, 1.0F}});
  const Tensor sample = Concrete(logits, 0.5).log_sample(uniform);
  CHECK(sample.isfinite().all().item<bool>());
  CHECK(testing::gradient(sample.exp() * torch::arange(3), {logits}).isfinite().all().item<bool>());
}

TEST_CASE("the relaxed density is finite when cold, and integrates to one") {
  Random random(1);
  const Concrete cold(random.normal({100}, torch::kFloat), 0.05);
  CHECK(cold.log_density(cold.log_sample(random.uniform({50, 100}, torch::kFloat))).isfinite().all().item<bool>());
  CHECK_THROWS(Concrete(torch::zeros({2}), 0));

  // With two classes, the density is that of the difference between the two log values.
  const Tensor difference = torch::linspace(-60, 60, 4001, torch::kDouble);
  const Tensor values = torch::stack({difference, difference * 0}, 1).log_softmax(1);
  const Concrete pair(torch::tensor({0.3, -1.0}, torch::kDouble), 0.7);
  CHECK(std::abs(pair.log_density(values).exp().sum().item<double>() * 0.03 - 1) < 1e-9);
}

TEST_CASE("a sum over nothing possible is -inf with a zero gradient") {
  const Tensor x = torch::full({3}, kLogZero).requires_grad_();
  const Tensor sum = log_sum_exp(x, 0);
  CHECK(sum.item<double>() == kLogZero);
  CHECK(testing::gradient(sum, {x}).abs().sum().item<double>() == 0);
}

TEST_CASE("quadrature finds narrow, distant and separate modes") {
  const double scale = GENERATE(1.0, 0.1, 0.02);
  const int64_t dimensions = GENERATE(1, 2);
  CAPTURE(scale, dimensions);
  const Tensor centres = torch::tensor({{0.13, -0.27}, {-8.4, 2.2}}, torch::kDouble).narrow(1, 0, dimensions);
  const Tensor log_scale = torch::full_like(centres, std::log(scale));
  const auto two_bumps = [&](const Latents& z) {
    return (Gaussian(centres, log_scale).log_prob(z).front())
        .logaddexp(Gaussian(centres + 1.5, log_scale).log_prob(z).front());
  };
  const Tensor origin = torch::zeros({1, dimensions}, torch::kDouble);
  const Enumeration integral = quadrature({origin, origin}, two_bumps, 4096, {});
  CHECK((integral.log_partition() - std::numbers::ln2).abs().max().item<double>() < 1e-3);
  CHECK(distance(integral.marginals(), centres + 0.75) < 1e-3);
}

TEST_CASE("quadrature follows a mode far beyond the prior, and a thin ridge") {
  const Tensor centres = torch::tensor({{3000.0, -0.5}, {0.3, 0.2}}, torch::kDouble);
  const Gaussian posteriors(centres, torch::tensor({{0.1, 2.0}, {1.0, 1e-4}}, torch::kDouble).log());
  const Tensor origin = torch::zeros({1, 2}, torch::kDouble);
  const Enumeration integral =
      quadrature({origin, origin}, [&](const Latents& z) { return posteriors.log_prob(z).front(); }, 4096, {});
  CHECK(integral.log_partition().abs().max().item<double>() < 1e-4);
  CHECK(distance(integral.exact_moments()->variance.log() / 2, posteriors.log_scale()) < 1e-2);
}

TEST_CASE("quadrature looks across a valley when an example fits badly") {
  const Tensor origin = torch::zeros({1, 1}, torch::kDouble);
  // The likelihood is exp(-100,000) near the origin, and 30,000 nats higher on a plateau beyond 150.
  const auto far_plateau = [&](const Latents& z) {
    return Gaussian(origin, origin).log_prob(z).front() - 1e5 + 3e4 * (z.front().squeeze(2) - 150).sigmoid();
  };
  const Tensor grid = torch::linspace(140, 170, 30'001, torch::kDouble).view({-1, 1, 1});
  CHECK(distance(quadrature({origin, origin}, far_plateau, 4096, {}).log_partition(),
                 far_plateau({grid}).logsumexp(0) + std::log(1e-3)) < 1e-3);
}

TEST_CASE("quadrature refuses an integrand that it cannot resolve") {
  const Tensor origin = torch::zeros({1, 1}, torch::kDouble);
  const auto rough = [](const Latents& z) { return (30 * (1e9 * z.front()).sin() - z.front().square()).squeeze(2); };
  CHECK_THROWS_AS(quadrature({origin, origin}, rough, 1 << 16, {}), Divergence);
}

TEST_CASE("the inside algorithm counts the trees of a long sentence without underflow") {
  // S -> S S (0.4) | a (0.6e-3): n words have Catalan(n - 1) trees, all equally likely.
  constexpr double kLength = 90;
  const Tree trees(torch::zeros({1}), torch::full({1, 1, 1}, std::log(0.4)), torch::full({1, 90, 1}, std::log(0.6e-3)),
                   torch::tensor({90}));
  const double log_catalan = std::lgamma(2 * kLength - 1) - std::lgamma(kLength) - std::lgamma(kLength + 1);
  CHECK(std::abs(trees.log_partition().item<double>() - (log_catalan + 89 * std::log(0.4) + 90 * std::log(0.6e-3))) <
        1e-3);
  CHECK(std::abs(trees.counts()[1].item<double>() - 89) < 1e-2);
}

TEST_CASE("chains that are drawn all at once come with the frequencies of their probabilities") {
  constexpr int64_t kDraws = 100'000;
  torch::manual_seed(1);
  const Tensor transition = 1.5 * torch::randn({2, 2, 2});
  transition[1][0][1] = kLogZero;
  const MarkovChain chains(torch::randn({2, 2, 3, 2}), transition,
                           torch::tensor({{true, true, true}, {true, true, false}}));
  Random random(1);
  const Draw draw = chains.sample(kDraws, random);
  CHECK(draw.z.front().select(1, 1).select(2, 2).sum().item<double>() == 0);
  const Tensor paths =
      (draw.z.front().select(4, 1).flatten(2) * torch::pow(2, torch::arange(6))).sum(2).to(torch::kLong);
  for (const int64_t example : {0, 1}) {
    const Tensor own = paths.select(1, example);
    const Tensor expected = kDraws * draw.log_prob.front().select(1, example).exp();
    CHECK(((own.bincount().index({own}) - expected).abs() / (expected + 1).sqrt()).max().item<double>() < 5);
  }
}
