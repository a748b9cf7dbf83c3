// What distributions say of themselves, against sums over every draw.
#include <lvzoo/models/distributions/bernoulli.h>
#include <lvzoo/models/distributions/categorical.h>
#include <lvzoo/models/distributions/gaussian.h>
#include <lvzoo/models/distributions/markov_chain.h>

#include <catch2/catch_test_macros.hpp>

#include "tests/support/tiny.h"

using namespace lvzoo;
using namespace lvzoo::testing;

namespace {

void check_against_every_draw(const Distribution& q, const Distribution* other) {
  const auto mean_of = [&](const std::function<Tensor(const Draw&)>& statistic) {
    return expectation([&](Random& random) { return statistic(q.sample(1, random)).squeeze(0); });
  };
  CHECK(distance(q.exact_mean(), mean_of([](const Draw& draw) { return draw.z[0]; })) < 1e-12);
  CHECK(distance(q.exact_entropy(), mean_of([](const Draw& draw) { return -draw.log_prob[0]; })) < 1e-12);
  if (other == nullptr) return;
  const Tensor kl = mean_of([&](const Draw& draw) { return draw.log_prob[0] - other->log_prob(draw.z)[0]; });
  CHECK(distance(q.exact_kl(*other).sum(1), kl) < 1e-12);
}

}  // namespace

TEST_CASE("means, entropies and KLs of discrete distributions equal sums over every draw") {
  Random random(1);
  const auto noise = [&](torch::IntArrayRef shape) { return random.normal(shape, torch::kDouble); };
  const Bernoulli other_bits(noise({1, 3}));
  const Categorical other_category(noise({1, 3}));
  check_against_every_draw(Bernoulli(noise({2, 3})), &other_bits);
  check_against_every_draw(Categorical(noise({2, 3})), &other_category);
  const Tensor mask = torch::tensor({{true, true, true}, {true, true, false}});
  check_against_every_draw(MarkovChain(noise({2, 1, 3, 2}), noise({1, 2, 2}), mask), nullptr);
  CHECK_FALSE(other_bits.exact_kl(other_category).defined());
}

TEST_CASE("a Gaussian's moments, entropy and KL equal their integrals") {
  const auto gaussian = [](double mean, double log_scale) {
    return Gaussian(torch::full({1, 1}, mean, torch::kDouble), torch::full({1, 1}, log_scale, torch::kDouble));
  };
  const Gaussian q = gaussian(0.7, -0.4);
  const Gaussian other = gaussian(-0.2, 0.3);
  const Tensor z = torch::linspace(-10, 10, 2001, torch::kDouble).view({-1, 1, 1});
  const Tensor log_q = q.log_prob({z})[0];
  const auto mean_of = [&](const Tensor& values) { return (0.01 * log_q.exp() * values).sum(); };
  CHECK(distance(q.exact_entropy(), mean_of(-log_q)) < 1e-10);
  CHECK(distance(q.exact_kl(other), mean_of(log_q - other.log_prob({z})[0])) < 1e-10);
  CHECK(distance(q.exact_moments()->variance, mean_of((z.squeeze(2) - 0.7).square())) < 1e-10);
  CHECK(q.parameter_tensors().at("log_scale").item<double>() == -0.4);
}
