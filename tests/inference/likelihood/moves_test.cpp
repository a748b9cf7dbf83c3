#include <lvzoo/inference/likelihood/annealing.h>
#include <lvzoo/inference/likelihood/moves.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "tests/support/tiny.h"

using namespace lvzoo;
using namespace lvzoo::testing;

TEST_CASE("Langevin moves reach the posterior over bits and over categories, with or without a gradient") {
  constexpr int64_t kChains = 20'000;
  const std::string name = GENERATE("bernoulli-vae", "categorical-vae");
  const bool has_gradient = GENERATE(true, false);
  CAPTURE(name, has_gradient);
  const torch::NoGradGuard no_gradient;
  const Run run = tiny_run(name, "rloo", {{"latent", "3"}});
  const Model& model = *run.model;
  const Batch one = row_of(tiny_batch(model), 0);
  const Tensor all = as_units(every_latent(model, one));
  const LogDensity target = [&](const Tensor& z) {
    return model.log_joint(one, model.latent().from_units(has_gradient ? z : z.detach())).unsqueeze(2);
  };
  Random random(1);
  Tensor z = all.narrow(0, 0, 1).expand({kChains, -1, -1});
  for (int move = 0; move < 4; ++move)
    z = langevin_move(z, name == "categorical-vae" ? 3 : 0, target, torch::full({1, 1, 1}, 0.6, torch::kDouble), random)
            .z;
  const Tensor posterior = listing(run, one).log_p.softmax(0);
  const Tensor found = (z == all.squeeze(1)).all(2).to(torch::kDouble).mean(0);
  CHECK(((found - posterior).abs() < 4.5 * (posterior / kChains).sqrt()).all().item<bool>());
}

TEST_CASE("a slope that points the wrong way for one variable does not stop the others") {
  const int64_t classes = GENERATE(0, 2), width = std::max<int64_t>(1, classes);
  CAPTURE(classes);
  // The first unit costs 40 nats, though at 0 its slope promises 40. The second variable is a fair coin.
  const LogDensity target = [](const Tensor& z) { return 40 * z.narrow(2, 0, 1) * (1 - 2 * z.narrow(2, 0, 1)); };
  Tensor z = (classes == 0 ? torch::zeros({2}) : torch::tensor({0.F, 1.F, 0.F, 1.F})).expand({4000, 1, -1});
  Random random(1);
  for (int move = 0; move < 4; ++move) z = langevin_move(z, classes, target, torch::full({1, 1, 1}, 0.3), random).z;
  CHECK(z.select(2, 0).sum().item<double>() == 0);
  CHECK(std::abs(z.select(2, width).mean().item<double>() - 0.5) < 0.04);
}

TEST_CASE("a slope that is not a number stops no variable") {
  const int64_t classes = GENERATE(0, 2), width = std::max<int64_t>(1, classes);
  CAPTURE(classes);
  // Two fair coins. The slope of a root is infinite at 0, and the two cancel to NaN.
  const LogDensity target = [](const Tensor& z) { return (z.sqrt() - z.sqrt()).sum(2, /*keepdim=*/true); };
  Tensor z = (classes == 0 ? torch::zeros({2}) : torch::tensor({0.F, 1.F, 0.F, 1.F})).expand({4000, 1, -1});
  Random random(1);
  for (int move = 0; move < 4; ++move) z = langevin_move(z, classes, target, torch::full({1, 1, 1}, 0.3), random).z;
  CHECK(std::abs(z.select(2, width).mean().item<double>() - 0.5) < 0.04);
}

TEST_CASE("a discount on the slopes changes the proposals and keeps the target") {
  constexpr int64_t kChains = 20'000;
  const Tensor field = torch::tensor({1.F, -0.5F, 0.F});
  const LogDensity target = [&](const Tensor& z) { return (z * field).sum(2, /*keepdim=*/true); };
  const Tensor step = torch::full({1, 1, 1}, 0.6);
  Tensor z = torch::zeros({kChains, 1, 3});
  Random random(1);
  CHECK(langevin_move(z, 0, target, step, random, torch::full({3}, 100.F)).z.sum().item<double>() == 0);
  for (int move = 0; move < 6; ++move) z = langevin_move(z, 0, target, step, random, torch::tensor({2.F, 0.F, 1.F})).z;
  CHECK((z.mean(0) - field.sigmoid()).abs().max().item<double>() < 4.5 * 0.5 / std::sqrt(kChains));
}

TEST_CASE("Langevin moves keep a target whose slopes are beyond the bound on their odds") {
  constexpr int64_t kChains = 20'000;
  const int64_t classes = GENERATE(0, 3);
  const Tensor field = torch::tensor({3.F, -2.5F, 0.F});
  const LogDensity target = [&](const Tensor& z) { return (z * field).sum(2, /*keepdim=*/true); };
  Tensor z = torch::tensor({0.F, 1.F, 0.F}).expand({kChains, 1, -1});
  Random random(1);
  for (int move = 0; move < 4; ++move) z = langevin_move(z, classes, target, torch::full({1, 1, 1}, 0.6), random).z;
  const Tensor exact = classes == 0 ? field.sigmoid() : field.softmax(0);
  CHECK(((z.mean(0) - exact).abs() < 4.5 * (exact * (1 - exact) / kChains).sqrt()).all().item<bool>());
}

TEST_CASE("a flip falls short of its slope by a concave target's curvature") {
  Random random(1);
  const Tensor curvature = torch::linspace(-2, 5, 11);
  const Tensor z = random.bits(torch::zeros({1, 3, 11}), {1, 3, 11});
  const LogDensity target = [&](const Tensor& at) { return (at - curvature * at.square()).sum(2, /*keepdim=*/true); };
  CHECK(distance(flip_shortfalls(z, target), curvature.clamp_min(0).expand_as(z)) < 1e-4);
}

TEST_CASE("annealing over many bits from q finds the exact likelihood") {
  const Run run = tiny_run("bernoulli-vae", "rloo", {{"latent", "25"}});
  const Batch batch = tiny_batch(*run.model);
  const torch::NoGradGuard no_gradient;
  Random random(2);
  // Too many to enumerate, but under so few pixels the prior is a good proposal.
  const Latents z = run.model->prior_distribution()->sample(100'000, random).z;
  const Tensor truth = run.model->log_likelihood(batch, z).logsumexp(0) - std::log(100'000);
  const auto q = run.guide->forward(batch);
  CHECK(distance(annealed_estimate(*run.model, batch, {.steps = 20, .chains = 300}, random, q.get()), truth) < 0.1);
}

TEST_CASE("annealing over several categories finds the exact likelihood, from the prior and from q") {
  const Run run = tiny_run("categorical-vae", "rloo", {{"variables", "4"}});
  const Batch batch = tiny_batch(*run.model);
  const auto q = GENERATE(false, true) ? run.guide->forward(batch) : nullptr;
  Random random(2);
  const Tensor found = annealed_estimate(*run.model, batch, {.steps = 20, .chains = 300}, random, q.get());
  CHECK(distance(found, run.model->posterior(batch)->log_partition()) < 0.1);
}
