// Estimators for discrete latents, by enumerating every draw: no Monte Carlo tolerance is needed.
#include <lvzoo/inference/exact/expectations.h>
#include <lvzoo/train/store/tensors.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "tests/support/tiny.h"

using namespace lvzoo;
using namespace lvzoo::testing;

namespace {

Tensor expected_gradient(const Run& run, const Batch& batch, const std::vector<Tensor>& parameters,
                         double kl_weight = 1) {
  // One step first, so that moving baselines hold something; every draw then starts from that same state.
  Random first(1);
  run.strategy->objective({*run.model, run.guide.get(), batch, first});
  const NamedTensors state = cloned(named_tensors(*run.strategy, ""));
  return expectation([&](Random& random) {
    copy_tensors(state, named_tensors(*run.strategy, ""), "state");
    const Step step{*run.model, run.guide.get(), batch, random, 1, 0, kl_weight, /*rescale=*/false};
    return gradient(run.strategy->objective(step).surrogate, parameters);
  });
}

struct Listing {
  Tensor log_p, log_q;  // of every latent of one example
};

Listing listing(const Run& run, const Batch& one) {
  const Latents all = every_latent(*run.model, one);
  return {run.model->log_joint(one, all).squeeze(1), total(run.guide->forward(one)->log_prob(all)).squeeze(1)};
}

// The K-sample bound as a sum over every K-tuple of latents.
Tensor brute_force_bound(const Run& run, const Batch& batch, int64_t samples) {
  std::vector<Tensor> bounds;
  for (int64_t row = 0; row < batch.size(); ++row) {
    const auto [log_p, log_q] = listing(run, row_of(batch, row));
    const Tensor tuples =
        torch::cartesian_prod(std::vector<Tensor>(samples, torch::arange(log_p.size(0)))).view({-1, samples});
    const Tensor value = (log_p - log_q).index({tuples}).logsumexp(1) - std::log(samples);
    bounds.push_back((log_q.index({tuples}).sum(1).exp() * value).sum());
  }
  return torch::stack(bounds);
}

}  // namespace

TEST_CASE("unbiased estimators are unbiased on a two-layer belief net") {
  const auto [entry, samples] = GENERATE(table<std::string, int64_t>({{"enumerate", 1},
                                                                      {"reinforce", 1},
                                                                      {"reinforce:baseline=none", 1},
                                                                      {"reinforce:samples=2", 1},
                                                                      {"nvil", 1},
                                                                      {"nvil:samples=2", 1},
                                                                      {"rloo:samples=3", 1},
                                                                      {"disarm", 1},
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

TEST_CASE("they are unbiased on mixtures and chains") {
  const auto [model, entry, samples] =
      GENERATE(table<std::string, std::string, int64_t>({{"mixture", "nvil", 1},
                                                         {"mixture", "vimco:samples=3", 3},
                                                         {"mixture", "enumerate", 1},
                                                         {"rnnlm-mixture", "rloo:samples=2", 1},
                                                         {"hmm", "vimco:samples=2", 2},
                                                         {"hmm", "enumerate", 1},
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
  const auto [model, entry] = GENERATE(table<std::string, std::string>(
      {{"sbn", "nvil"}, {"sbn", "rloo:samples=2"}, {"sbn", "disarm"}, {"sbn", "enumerate"}, {"hmm", "enumerate"}}));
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
  const std::string model = GENERATE("sbn", "mixture");
  const int64_t samples = GENERATE(1, 2, 4);
  const Run run = tiny_run(model, "vimco");
  perturb(*run.model, 8, GENERATE(0.0, 3.0));
  const Batch batch = tiny_batch(*run.model);
  const Tensor found = exact_target({Target::Kind::Bound, samples}, *run.model, run.guide.get(), batch);
  const Tensor truth = brute_force_bound(run, batch, samples);
  CHECK(distance(found, truth) < 1e-7);
  CHECK(distance(gradient(found, model_and_guide(run)), gradient(truth, model_and_guide(run))) < 1e-7);
}

TEST_CASE("reinmax is exact where the objective is linear in the latent") {
  const std::string model = GENERATE("mixture", "rnnlm-mixture", "sbn");
  const Run run = tiny_run(model, "reinmax", {{"layers", "1"}});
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
