// Estimators for discrete latents, by enumerating every draw: no Monte Carlo tolerance is needed.
#include <lvzoo/inference/exact/expectations.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "tests/support/tiny.h"

using namespace lvzoo;
using namespace lvzoo::testing;

TEST_CASE("unbiased estimators are unbiased on a two-layer belief net") {
  const auto [entry, samples] = GENERATE(table<std::string, int64_t>({{"enumerate", 1},
                                                                      {"reinforce", 1},
                                                                      {"reinforce:baseline=none", 1},
                                                                      {"reinforce:samples=2", 1},
                                                                      {"nvil", 1},
                                                                      {"nvil:samples=2", 1},
                                                                      {"rloo:samples=3", 1},
                                                                      {"disarm", 1},
                                                                      {"double-cv", 1},
                                                                      {"double-cv:samples=3", 1},
                                                                      {"tvo:samples=2:partitions=1", 1},
                                                                      {"ovis:samples=2", 2},
                                                                      {"ovis:samples=3", 3},
                                                                      {"vimco:samples=2", 2},
                                                                      {"vimco:samples=3", 3}}));
  const std::string autoregressive = GENERATE("false", "true");
  const std::string activity = autoregressive == "true" ? "0.2" : "0.5";
  CAPTURE(entry, autoregressive);
  const Run run = tiny_run("sbn", entry, {{"autoregressive", autoregressive}, {"activity", activity}});
  const Batch one = row_of(tiny_batch(*run.model), 0);
  const auto parameters = model_and_guide(run);
  CHECK(distance(expected_gradient(run, one, parameters), gradient(brute_force_bound(run, one, samples), parameters)) <
        1e-10);
}

TEST_CASE("they stay unbiased in a batch, and with three layers") {
  const auto [entry, layers, samples] =
      GENERATE(table<std::string, std::string, int64_t>({{"reinforce", "2,1", 1},
                                                         {"nvil", "1,1,1", 1},
                                                         {"rloo:samples=2", "1,1", 1},
                                                         {"vimco:samples=2", "1,1", 2},
                                                         {"disarm", "1", 1}}));
  CAPTURE(entry);
  const Run run = tiny_run("sbn", entry, {{"layers", layers}});
  const Batch two = tiny_batch(*run.model).select(torch::arange(2));
  const auto parameters = model_and_guide(run);
  CHECK(distance(expected_gradient(run, two, parameters), gradient(brute_force_bound(run, two, samples), parameters)) <
        1e-10);
}

TEST_CASE("they are unbiased on mixtures, chains and nonlinear models") {
  const auto [model, entry, samples] =
      GENERATE(table<std::string, std::string, int64_t>({{"mixture", "nvil", 1},
                                                         {"mixture", "vimco:samples=3", 3},
                                                         {"mixture", "enumerate", 1},
                                                         {"rnnlm-mixture", "rloo:samples=2", 1},
                                                         {"hmm", "vimco:samples=2", 2},
                                                         {"hmm", "enumerate", 1},
                                                         {"hmm", "double-cv", 1},
                                                         {"hmm", "ovis:samples=2", 2},
                                                         {"mixture", "double-cv:samples=3", 1},
                                                         {"bernoulli-vae", "double-cv", 1},
                                                         {"bernoulli-vae", "enumerate", 1},
                                                         {"categorical-vae", "double-cv", 1},
                                                         {"categorical-vae", "enumerate", 1},
                                                         {"categorical-vae", "vimco:samples=2", 2},
                                                         {"neural-hmm", "reinforce:guide=factorized", 1},
                                                         {"factorial-hmm", "nvil", 1},
                                                         {"factorial-hmm", "enumerate", 1},
                                                         {"factorial-hmm", "enumerate:guide=factorized", 1}}));
  CAPTURE(model, entry);
  const Run run = tiny_run(model, entry);
  const Batch batch = entry.starts_with("enumerate") ? tiny_batch(*run.model) : row_of(tiny_batch(*run.model), 1);
  const auto parameters = model_and_guide(run);
  CHECK(distance(expected_gradient(run, batch, parameters),
                 gradient(brute_force_bound(run, batch, samples), parameters)) < 1e-10);
}

TEST_CASE("under a KL weight they follow the weighted objective") {
  const auto [model, entry] = GENERATE(table<std::string, std::string>({{"sbn", "nvil"},
                                                                        {"sbn", "rloo:samples=2"},
                                                                        {"sbn", "disarm"},
                                                                        {"sbn", "double-cv"},
                                                                        {"sbn", "enumerate"},
                                                                        {"hmm", "enumerate"}}));
  CAPTURE(model, entry);
  const Run run = tiny_run(model, entry);
  const Batch one = row_of(tiny_batch(*run.model), 0);
  const auto [log_p, log_q] = listing(run, one);
  const Tensor likelihood = run.model->log_likelihood(one, every_latent(*run.model, one)).squeeze(1);
  const Tensor weighted = (log_q.exp() * (likelihood + 0.3 * (log_p - likelihood - log_q))).sum();
  const auto parameters = model_and_guide(run);
  CHECK(distance(expected_gradient(run, one, parameters, 0.3), gradient(weighted, parameters)) < 1e-10);
}

TEST_CASE("wake-sleep trains the model on the ELBO and the guide on dreams") {
  const std::string entry = GENERATE("wake-sleep", "rws:samples=2:guide-update=sleep");
  const Run run = tiny_run("sbn", entry, {{"layers", "1,1"}});
  const Batch one = row_of(tiny_batch(*run.model), 0);
  const Tensor bound = brute_force_bound(run, one, entry == "wake-sleep" ? 1 : 2);
  CHECK(distance(expected_gradient(run, one, run.model->parameters()), gradient(bound, run.model->parameters())) <
        1e-10);

  const Tensor every_x = torch::cartesian_prod(std::vector<Tensor>(kBits, torch::arange(2))).to(torch::kDouble);
  Terms dreams;
  for (const Tensor& x : every_x.split(1)) {
    const auto [log_p, log_q] = listing(run, Batch::bits(x));
    dreams.push_back((log_p.detach().exp() * log_q).sum());
  }
  CHECK(distance(expected_gradient(run, one, run.guide->parameters()),
                 gradient(total(dreams), run.guide->parameters())) < 1e-10);
}

TEST_CASE("the wake update of rws approaches the inclusive KL's gradient as samples are added") {
  const Run run = tiny_run("sbn", "rws:samples=20000");
  const Batch one = row_of(tiny_batch(*run.model), 0);
  const auto [log_p, log_q] = listing(run, one);
  const auto parameters = run.guide->parameters();
  const Tensor truth = gradient((log_p.detach().softmax(0) * log_q).sum(), parameters);
  Random random(2);
  CHECK(distance(gradient(run.strategy->objective({*run.model, run.guide.get(), one, random}).surrogate, parameters),
                 truth) < 0.02);
  CHECK(distance(gradient(exact_target({Target::Kind::InclusiveKl}, *run.model, run.guide.get(), one), parameters),
                 truth) < 1e-10);
}

TEST_CASE("the audit's multi-sample bound equals brute force") {
  const std::string model = GENERATE("sbn", "mixture", "categorical-vae");
  const int64_t samples = GENERATE(1, 2, 4);
  const Run run = tiny_run(model, "vimco");
  perturb(*run.model, 8, GENERATE(0.0, 3.0));
  const Batch batch = tiny_batch(*run.model);
  const Tensor found = exact_target({Target::Kind::Bound, samples}, *run.model, run.guide.get(), batch);
  const Tensor truth = brute_force_bound(run, batch, samples);
  CHECK(distance(found, truth) < 1e-7);
  CHECK(distance(gradient(found, model_and_guide(run)), gradient(truth, model_and_guide(run))) < 1e-7);
}

TEST_CASE("ovis follows the Rényi bound while it warms up, and is biased at gamma 1") {
  const Run run = tiny_run("sbn", "ovis:samples=2:renyi-alpha=0.75:renyi-warm-up=0.5", {{"layers", "1,1"}});
  const Batch one = row_of(tiny_batch(*run.model), 0);
  const auto [log_p, log_q] = listing(run, one);
  const auto parameters = model_and_guide(run);
  const Tensor powered = 0.5 * (log_p - log_q);  // half way, 1 - alpha is the square root of 0.25
  const Tensor bound = ((log_q.unsqueeze(1) + log_q).exp() * powered.unsqueeze(1).logaddexp(powered) / 0.5).sum();
  CHECK(distance(expected_gradient(run, one, parameters, 1, /*progress=*/0.25), gradient(bound, parameters)) < 1e-10);

  const Run biased = tiny_run("sbn", "ovis:samples=2:gamma=1", {{"layers", "1,1"}});
  const auto of_guide = biased.guide->parameters();
  CHECK(distance(expected_gradient(biased, one, of_guide), gradient(brute_force_bound(biased, one, 2), of_guide)) >
        1e-3);
}

TEST_CASE("tvo approaches the gradient of its Riemann sum as samples are added") {
  const Run run = tiny_run("sbn", "tvo:samples=200000:partitions=3:first-power=0.16");
  const Batch one = row_of(tiny_batch(*run.model), 0);
  const auto [log_p, log_q] = listing(run, one);
  const auto mean_at = [&](double power) {
    return ((log_q + power * (log_p - log_q)).softmax(0) * (log_p - log_q)).sum();
  };
  const Tensor truth = gradient(0.16 * mean_at(0) + 0.24 * mean_at(0.16) + 0.6 * mean_at(0.4), model_and_guide(run));
  Random random(2);
  const Tensor found =
      gradient(run.strategy->objective({*run.model, run.guide.get(), one, random}).surrogate, model_and_guide(run));
  CHECK(distance(found, truth) < 0.01);
  CHECK(distance(gradient(brute_force_bound(run, one, 1), model_and_guide(run)), truth) > 0.05);
}

TEST_CASE("a jsa chain at the posterior gives the gradients of log p(x) and of the inclusive KL") {
  const std::string model = GENERATE("sbn", "categorical-vae");
  const Run run = tiny_run(model, "jsa:samples=1", {{"layers", "1,1"}, {"classes", "2"}});
  const Batch one = row_of(tiny_batch(*run.model), 0);
  const auto [log_p, log_q] = listing(run, one);
  const Tensor posterior = log_p.detach().softmax(0);
  const Tensor units = as_units(every_latent(*run.model, one)).squeeze(1);
  const NamedTensors state = named_tensors(*run.strategy, "");
  const auto mean_gradient = [&](double progress) {
    return expectation([&](Random& random) {
      state.at("latents")[0] = random.category(posterior.log(), posterior.sizes()).matmul(units);
      state.at("visited").fill_(1);
      const Step step{
          .model = *run.model, .guide = run.guide.get(), .batch = one, .random = random, .progress = progress};
      return gradient(run.strategy->objective(step).surrogate, model_and_guide(run));
    });
  };
  const Tensor truth = gradient(log_p.logsumexp(0) + (posterior * log_q).sum(), model_and_guide(run));
  CHECK(distance(mean_gradient(1), truth) < 1e-10);
  CHECK(distance(mean_gradient(0), truth) > 1e-3);  // early on, the kept state is not used
}

TEST_CASE("reinmax and straight-through are exact where the objective is linear in the latent") {
  const std::string entry = GENERATE("reinmax", "straight-through");
  const std::string model = GENERATE("mixture", "rnnlm-mixture", "sbn");
  const Run run = tiny_run(model, entry, {{"layers", "1"}});
  if (model == "sbn") run.model->named_parameters()["layer0.weight"].detach().zero_();
  const Batch one = row_of(tiny_batch(*run.model), 0);
  const auto parameters = run.guide->parameters();
  CHECK(distance(expected_gradient(run, one, parameters), gradient(brute_force_bound(run, one, 1), parameters)) <
        1e-10);
}

TEST_CASE("the Gumbel gradient nears the truth as the relaxation cools") {
  const std::string strategy = GENERATE("gumbel", "gumbel-st");
  const auto miss = [&](const std::string& temperature) {
    const Run run = tiny_run("mixture", strategy + ":samples=200000:temperature=" + temperature);
    const Batch one = row_of(tiny_batch(*run.model), 0);
    Random random(3);
    const auto parameters = run.guide->parameters();
    const Tensor truth = gradient(brute_force_bound(run, one, 1), parameters);
    const Tensor found =
        gradient(run.strategy->objective({*run.model, run.guide.get(), one, random}).surrogate, parameters);
    return ((found - truth).norm() / truth.norm()).item<double>();
  };
  CHECK(miss("0.05") < 0.05);
  CHECK(miss("2") > 0.2);
}

TEST_CASE("the first step of gradient EM is the exact gradient") {
  const std::string model = GENERATE("sbn", "rnnlm-mixture", "neural-hmm", "factorial-hmm", "neural-pcfg");
  CAPTURE(model);
  const Run run = tiny_run(model, "em");
  const Batch batch = tiny_batch(*run.model);
  const auto parameters = run.model->parameters();
  Random random(0);
  const auto step = [&](int64_t pass) {
    return gradient(run.strategy->objective({*run.model, nullptr, batch, random, 0, pass}).surrogate, parameters);
  };
  CHECK(distance(step(0), gradient(run.model->posterior(batch)->log_partition(), parameters)) < 1e-10);
  perturb(*run.model, 5);
  CHECK(distance(step(1), gradient(run.model->posterior(batch)->log_partition(), parameters)) > 1e-3);
}

TEST_CASE("refining a discrete q raises its exact ELBO, and the encoder follows the gradient of its own") {
  const std::string model = GENERATE("sbn", "mixture", "hmm", "neural-pcfg", "categorical-vae");
  CAPTURE(model);
  const Run run = tiny_run(model, "semi-amortized:samples=20:refine-steps=30");
  const Batch batch = tiny_batch(*run.model);
  Random random(4);
  auto refined = run.proposal(batch, random);
  const Tensor amortized = exact_elbo(*run.model, batch, GuideGraph::of(*run.guide, batch));
  CHECK((exact_elbo(*run.model, batch, {[&] { return refined; }}) - amortized).mean().item<double>() > 0.02);

  const Run many = tiny_run(model, "semi-amortized:samples=20000:refine-steps=1");
  const Tensor found = gradient(many.strategy->objective({*many.model, many.guide.get(), batch, random}).surrogate,
                                many.guide->parameters());
  const Tensor truth = gradient(amortized, run.guide->parameters());
  CHECK(((found - truth).norm() / truth.norm()).item<double>() < 0.1);
}
