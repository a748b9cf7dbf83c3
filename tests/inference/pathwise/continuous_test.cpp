// Estimators for continuous latents, against a model whose every integral has a closed form.
#include <lvzoo/inference/exact/expectations.h>
#include <lvzoo/inference/likelihood/annealing.h>
#include <lvzoo/inference/likelihood/importance.h>
#include <lvzoo/models/gaussian/gaussian_model.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <numbers>

#include "tests/support/tiny.h"

using namespace lvzoo;
using namespace lvzoo::testing;

namespace {

// x = W z + b + noise, with z and the noise standard normal.
struct LinearGaussian : GaussianModel {
  explicit LinearGaussian(const DataShape& data)
      : GaussianModel(data, 2, false),
        weight(register_parameter("weight", 0.6 * torch::randn({data.size, 2}))),
        bias(register_parameter("bias", 0.3 * torch::randn({data.size}))) {}

  Tensor log_likelihood(const Batch& batch, const Latents& z) const override {
    return Gaussian(torch::linear(z.front(), weight, bias), torch::zeros_like(bias)).log_prob({batch.x}).front();
  }
  Batch decode(const Tensor& z, Random& random, const SimulationSettings& /*settings*/) const override {
    const Tensor mean = torch::linear(z, weight, bias);
    return Batch::bits(mean + random.normal(mean.sizes(), mean.options()));
  }

  Tensor covariance() const { return weight.mm(weight.t()) + torch::eye(kBits, weight.options()); }
  Tensor log_marginal(const Tensor& x) const {
    const Tensor offset = x - bias;
    return -0.5 * ((offset.mm(covariance().inverse()) * offset).sum(1) + covariance().logdet() +
                   kBits * std::log(2 * std::numbers::pi));
  }
  Tensor elbo(const Tensor& x, const Gaussian& q) const {
    const Tensor variance = (2 * q.log_scale()).exp();
    const Tensor error =
        (x - torch::linear(q.mean(), weight, bias)).square().sum(1) + variance.mv(weight.square().sum(0));
    return -0.5 * (error + kBits * std::log(2 * std::numbers::pi) + (variance + q.mean().square() - 1).sum(1)) +
           q.log_scale().sum(1);
  }
  // E log q(z | x) under the posterior, which is held.
  Tensor cross_entropy(const Tensor& x, const Gaussian& q) const {
    const Tensor spread = (weight.t().mm(weight) + torch::eye(2, weight.options())).inverse().detach();
    const Tensor mean = (x - bias).mm(weight).mm(spread).detach();
    return (-0.5 * ((mean - q.mean()).square() + spread.diagonal()) * (-2 * q.log_scale()).exp() - q.log_scale())
        .sum(1);
  }

  Tensor weight, bias;
};

Run linear_run(const std::string& entry) {
  Registry extended = registry();
  extended.add(
      ModelSpec{.name = "linear", .modalities = {Modality::Bits}, .make = [](const DataShape& data, const Options&) {
                  return std::make_shared<LinearGaussian>(data);
                }});
  return Run::build(resolve(extended, "linear", entry, {{"precision", "float64"}, {"baseline-hidden", "3"}}), {},
                    DataShape::bits(kBits));
}

const LinearGaussian& linear_model(const Run& run) { return dynamic_cast<const LinearGaussian&>(*run.model); }
Gaussian q_of(const Run& run, const Batch& batch) { return dynamic_cast<const Gaussian&>(*run.guide->forward(batch)); }

// Every coordinate of the mean gradient must lie within five standard errors of the truth, and those must be small.
void check_mean_gradient(const Run& run, const std::vector<Tensor>& parameters, const Tensor& truth,
                         int64_t copies = 1500, double kl_weight = 1, double allowance = 1e-5) {
  constexpr int64_t kRounds = 24;
  const Batch batch = Batch::bits(row_of(tiny_batch(*run.model), 0).x.repeat({copies, 1}));
  Random random(1);
  std::vector<Tensor> rounds;
  for (int64_t round = 0; round < kRounds; ++round) {
    const Step step{*run.model, run.guide.get(), batch, random, round, 0, kl_weight, /*rescale=*/false};
    rounds.push_back(gradient(run.strategy->objective(step).surrogate, parameters));
  }
  const auto [deviation, mean] = torch::std_mean(torch::stack(rounds), 0);
  const Tensor error = deviation / std::sqrt(kRounds);
  CHECK(((mean - truth).abs() < 5 * error + allowance).all().item<bool>());
  CHECK(error.norm().item<double>() < 0.06 * truth.norm().item<double>());
}

}  // namespace

TEST_CASE("quadrature matches the closed-form likelihood and ELBO, with their gradients") {
  const Run run = linear_run("reparam");
  const Batch batch = tiny_batch(*run.model);
  const auto parameters = model_and_guide(run);
  const auto agree = [&](const Tensor& found, const Tensor& truth) {
    CHECK(distance(found, truth) < 1e-4);
    CHECK(distance(gradient(found, parameters), gradient(truth, parameters)) < 1e-4);
  };
  agree(run.model->posterior(batch)->log_partition(), linear_model(run).log_marginal(batch.x));
  agree(exact_target({}, *run.model, run.guide.get(), batch), linear_model(run).elbo(batch.x, q_of(run, batch)));
}

TEST_CASE("estimators of the ELBO match its closed-form gradient") {
  const std::string entry = GENERATE("reparam", "reparam:kl=sampled", "reparam:stick-the-landing", "reinforce", "nvil",
                                     "rloo", "iwae:samples=1", "dreg:samples=1");
  CAPTURE(entry);
  const Run run = linear_run(entry);
  const Batch one = row_of(tiny_batch(*run.model), 0);
  const auto parameters = model_and_guide(run);
  check_mean_gradient(run, parameters, gradient(linear_model(run).elbo(one.x, q_of(run, one)), parameters));
}

TEST_CASE("estimators of the multi-sample bound, and those with flows, match its integral") {
  const std::string entry = GENERATE("iwae", "dreg", "vimco", "flow", "reparam:guide=planar", "flow:stick-the-landing",
                                     "dreg:guide=iaf", "dreg:guide=planar", "rloo:guide=iaf", "rloo:guide=planar");
  CAPTURE(entry);
  const Run run = linear_run(entry);
  const Batch one = row_of(tiny_batch(*run.model), 0);
  const auto parameters = model_and_guide(run);
  const Tensor truth =
      gradient(exact_target(run.strategy->model_target(), *run.model, run.guide.get(), one), parameters);
  check_mean_gradient(run, parameters, truth, 400, 1, 1e-3);
}

TEST_CASE("dreg agrees with iwae under a KL weight") {
  const Run reference = linear_run("iwae");
  const Batch many = Batch::bits(row_of(tiny_batch(*reference.model), 0).x.repeat({200'000, 1}));
  Random random(9);
  const Tensor surrogate =
      reference.strategy->objective({*reference.model, reference.guide.get(), many, random, 0, 0, 0.4}).surrogate;
  const Run run = linear_run("dreg");
  check_mean_gradient(run, model_and_guide(run), gradient(surrogate, model_and_guide(reference)), 1500, 0.4, 0.01);
}

TEST_CASE("wake-sleep and rws match their own closed forms") {
  const Run sleeper = linear_run("wake-sleep");
  for (const Tensor& parameter : sleeper.guide->parameters()) parameter.detach().mul_(0.2);
  const LinearGaussian& model = linear_model(sleeper);
  const Batch one = row_of(tiny_batch(model), 0);
  check_mean_gradient(sleeper, model.parameters(), gradient(model.elbo(one.x, q_of(sleeper, one)), model.parameters()));
  // The dreams' x is Gaussian, so a Gauss-Hermite rule integrates over it.
  const Tensor nodes = torch::tensor({-2.85697001, -1.35562618, 0.0, 1.35562618, 2.85697001}, torch::kDouble);
  const Tensor weights = torch::tensor({0.01125741, 0.22207592, 0.53333333, 0.22207592, 0.01125741}, torch::kDouble);
  const Tensor x =
      (torch::cartesian_prod({nodes, nodes, nodes}).mm(torch::linalg_cholesky(model.covariance()).t()) + model.bias)
          .detach();
  const Tensor dreams = (torch::cartesian_prod({weights, weights, weights}).prod(1) *
                         model.cross_entropy(x, q_of(sleeper, Batch::bits(x))))
                            .sum();
  check_mean_gradient(sleeper, sleeper.guide->parameters(), gradient(dreams, sleeper.guide->parameters()), 4000, 1,
                      0.01);

  const Run waker = linear_run("rws:samples=2000");
  const Tensor limit =
      linear_model(waker).log_marginal(one.x) + linear_model(waker).cross_entropy(one.x, q_of(waker, one));
  check_mean_gradient(waker, model_and_guide(waker), gradient(limit, model_and_guide(waker)), 10, 1, 0.01);
}

TEST_CASE("semi-amortized refinement reaches the best diagonal q, and its encoder follows the ELBO") {
  const Run run = linear_run("semi-amortized:refine-steps=400:refine-lr=0.05:samples=64");
  const LinearGaussian& model = linear_model(run);
  const Batch one = row_of(tiny_batch(model), 0);
  Random random(2);
  const Gaussian refined = dynamic_cast<const Gaussian&>(*run.proposal(one, random));
  const Tensor precision = model.weight.t().mm(model.weight) + torch::eye(2, torch::kDouble);
  CHECK(distance(refined.mean(), (one.x - model.bias).mm(model.weight).mm(precision.inverse())) < 0.05);
  CHECK(distance(refined.log_scale(), -0.5 * precision.diagonal().log()) < 0.05);

  const Run brief = linear_run("semi-amortized:refine-steps=1");
  const auto parameters = brief.guide->parameters();
  check_mean_gradient(brief, parameters, gradient(linear_model(brief).elbo(one.x, q_of(brief, one)), parameters));
}

TEST_CASE("a flow's log-determinant is that of the autograd Jacobian, and it can score its own samples") {
  struct Fixed : PathwiseSampler {
    using PathwiseSampler::PathwiseSampler;
    Tensor noise(torch::IntArrayRef /*shape*/, const torch::TensorOptions& /*options*/) override { return value; }
    Tensor value;
  };
  const std::string guide = GENERATE("planar", "iaf");
  const std::string depth = GENERATE("1", "4");
  const Run run = tiny_run("vae", "reparam:guide=" + guide + ":flow-depth=" + depth, {{"latent", "3"}});
  perturb(*run.guide, 6, 0.3);
  const auto q = run.guide->forward(row_of(tiny_batch(*run.model), 0));
  Random random(3);
  Fixed sampler(random);
  sampler.value = random.normal({1, 1, 3}, torch::kDouble).requires_grad_();
  const Draw draw = q->draw(1, sampler);
  std::vector<Tensor> rows;
  for (const Tensor& output : draw.z.front().flatten().unbind())
    rows.push_back(torch::autograd::grad({output}, {sampler.value}, {}, true).front().flatten());
  const Tensor log_noise = -0.5 * (sampler.value.square().sum() + 3 * std::log(2 * std::numbers::pi));
  CHECK(distance(draw.log_prob.front(), log_noise - torch::stack(rows).det().abs().log()) < 1e-9);
  CHECK(distance(q->log_prob(draw.z).front(), draw.log_prob.front()) < 1e-8);
}

TEST_CASE("bounds tighten with samples, up to the quadrature") {
  const std::string name = GENERATE("vae", "gaussian-bow", "crnnlm");
  CAPTURE(name);
  const torch::NoGradGuard no_gradient;
  const Run run = tiny_run(name, "iwae");
  for (const Tensor& parameter : run.guide->parameters()) parameter.mul_(0.3);
  const Batch batch = tiny_batch(*run.model);
  const Tensor exact = run.model->posterior(batch)->log_partition();
  Tensor previous;
  for (const int64_t samples : {1, 5, 50}) {
    const Tensor bound = exact_target({Target::Kind::Bound, samples}, *run.model, run.guide.get(), batch);
    if (previous.defined()) CHECK((bound > previous).all().item<bool>());
    previous = bound;
  }
  CHECK((exact > previous).all().item<bool>());
  Random random(4);
  CHECK(distance(importance_estimate(*run.model, batch, *run.guide->forward(batch), 5000, random).log_likelihood.mean(),
                 exact.mean()) < 0.05);
}

TEST_CASE("annealed importance sampling finds the likelihood and brackets it") {
  const std::string name = GENERATE("sbn", "vae", "factorial-hmm", "mixture");
  CAPTURE(name);
  const torch::NoGradGuard no_gradient;
  const Run run = tiny_run(name, "exact");
  Random random(5);
  const Simulation simulation = run.model->simulate(40, random, {.max_length = 4});
  const auto exact = run.model->posterior(simulation.batch)->log_partition().mean().item<double>();
  CHECK(std::abs(annealed_estimate(*run.model, simulation.batch, {100, 8}, random).mean().item<double>() - exact) <
        0.05);
  CHECK(std::abs(reverse_annealed_estimate(*run.model, simulation, {100, 8}, random).mean().item<double>() - exact) <
        0.05);

  const Simulation many = run.model->simulate(400, random, {.max_length = 4});
  const auto truth = run.model->posterior(many.batch)->log_partition().mean().item<double>();
  CHECK(annealed_estimate(*run.model, many.batch, {2, 1}, random).mean().item<double>() < truth);
  CHECK(reverse_annealed_estimate(*run.model, many, {2, 1}, random).mean().item<double>() > truth);
}
