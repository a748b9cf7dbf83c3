// One contract, held against every model.
#include <lvzoo/inference/diagnostics/posterior.h>
#include <lvzoo/inference/likelihood/moves.h>
#include <lvzoo/models/belief_nets/sbn.h>
#include <lvzoo/models/grammars/grammar_model.h>
#include <lvzoo/models/structures/chain.h>
#include <lvzoo/models/structures/quadrature.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include "tests/support/tiny.h"

using namespace lvzoo;
using namespace lvzoo::testing;

namespace {

struct Variant {
  std::string name;
  Options options;
};

std::vector<Variant> variants() {
  std::vector<Variant> all{{"sbn", {{"autoregressive", "true"}}}, {"sbn", {{"activity", "0.2"}}},
                           {"mixture", {{"data-kind", "bits"}}},  {"rnnlm-mixture", {{"shared-net", "true"}}},
                           {"factorial-hmm", {{"chains", "1"}}},  {"vae", {{"learn-prior", "true"}, {"latent", "1"}}}};
  for (const std::string& name : enumerable_model_names()) all.push_back({name, {}});
  return all;
}

Batch every_example(const Model& model, int64_t length) {
  const bool bits = model.data().modality == Modality::Bits;
  const Tensor values = bits ? torch::arange(2) : torch::arange(kWords);
  const Tensor x = torch::cartesian_prod(std::vector<Tensor>(length, values)).view({-1, length});
  return bits ? Batch::bits(x.to(torch::kDouble)) : Batch::text(x, torch::full({x.size(0)}, length));
}

}  // namespace

TEST_CASE("every exact posterior equals brute force in a ragged batch") {
  const auto [name, options] = GENERATE(from_range(variants()));
  CAPTURE(name, options.values());
  const Run run = tiny_run(name, "exact", options);
  const Model& model = *run.model;
  if (model.latent().kind == LatentKind::Gaussian) return;
  const Batch batch = tiny_batch(model);
  const auto posterior = model.posterior(batch);
  Random unused(0);
  const auto [best, marginals] = infer(model, batch, nullptr, unused);

  std::vector<Tensor> sums;
  for (int64_t row = 0; row < batch.size(); ++row) {
    const Batch one = row_of(batch, row);
    const Latents all = every_latent(model, one);
    const Tensor scores = model.log_joint(one, all).squeeze(1);
    sums.push_back(scores.logsumexp(0));
    const Latents chosen = model.latent().from_point(best, model.tensor_options());
    CHECK(distance(model.log_joint(batch, chosen)[0][row], scores.max()) < 1e-10);
    if (model.latent().kind == LatentKind::Tree) continue;
    const Tensor mean = torch::tensordot(scores.softmax(0), torch::cat(all, 2), {0}, {0})[0];
    CHECK(distance(mean, model.latent().kind == LatentKind::Chains ? marginals[row].narrow(1, 0, one.x.size(1))
                                                                   : marginals[row]) < 1e-10);
  }
  const Tensor brute_force = torch::stack(sums);
  const Tensor log_partition = posterior->log_partition();
  CHECK(distance(log_partition, brute_force) < 1e-10);
  CHECK(distance(gradient(log_partition, model.parameters()), gradient(brute_force, model.parameters())) < 1e-10);
}

TEST_CASE("probabilities sum to one, and simulation agrees with them") {
  const auto [name, options] = GENERATE(from_range(variants()));
  CAPTURE(name, options.values());
  const torch::NoGradGuard no_gradient;
  const Run run = tiny_run(name, "exact", options.with({{"no-eos", "true"}}));
  const Model& model = *run.model;
  const bool grammar = is_grammar(model);
  const int64_t length = model.data().modality == Modality::Bits ? kBits : 2;
  const Batch all = every_example(model, length);
  Tensor expected = model.posterior(all)->log_partition().exp();
  if (grammar) {
    // A grammar chooses the length too, and its samples are conditioned on not exceeding the maximum.
    const Tensor mass = expected.sum() + model.posterior(every_example(model, 1))->log_partition().exp().sum();
    CHECK(mass.item<double>() < 1);
    expected = expected / mass;
  } else {
    CHECK(std::abs(expected.sum().item<double>() - 1) < 1e-4);
  }

  constexpr int64_t kDraws = 20'000;
  Random random(4);
  const Simulation drawn = model.simulate(kDraws, random, {.max_length = length});
  Tensor matches = (drawn.batch.x.unsqueeze(1) == all.x).all(2);
  if (grammar) matches &= (drawn.batch.lengths == length).unsqueeze(1);
  const Tensor error = (matches.to(torch::kDouble).mean(0) - expected).abs();
  CHECK((error < 4.5 * (expected / kDraws).sqrt() + 2.0 / kDraws).all().item<bool>());
  CHECK(model.log_joint(drawn.batch, drawn.z).isfinite().all().item<bool>());
}

TEST_CASE("with an end symbol, a sentence is as likely as simulation finds it") {
  const std::string name = GENERATE("mixture", "rnnlm-mixture", "hmm", "factorial-hmm", "gaussian-bow", "crnnlm");
  CAPTURE(name);
  const torch::NoGradGuard no_gradient;
  const Run run = tiny_run(name, "exact");
  constexpr int64_t kDraws = 10'000;
  Random random(5);
  const Batch drawn = run.model->simulate(kDraws, random, {.max_length = 4}).batch;
  const auto seen = ((drawn.lengths == 2) & (drawn.x.select(1, 0) == 3)).sum().item<double>();
  const double expected = kDraws * run.model->posterior(sentences({{3, kEnd}}))->log_partition().exp().item<double>();
  CHECK(std::abs(seen - expected) < 4.5 * std::sqrt(expected) + 1);
}

TEST_CASE("an example scores the same alone as in a batch") {
  const auto [name, options] = GENERATE(from_range(variants()));
  CAPTURE(name, options.values());
  const Run run = tiny_run(name, "exact", options);
  const Batch batch = tiny_batch(*run.model);
  const Tensor together = run.model->posterior(batch)->log_partition();
  const double tolerance = run.model->latent().kind == LatentKind::Gaussian ? kQuadratureTolerance : 1e-10;
  for (int64_t row = 0; row < batch.size(); ++row) {
    CHECK(distance(run.model->posterior(row_of(batch, row))->log_partition(), together[row]) < tolerance);
  }
}

TEST_CASE("the exact gradient of a belief net is Neal's posterior expectation") {
  const double activity = GENERATE(0.5, 0.2);
  const Run run = tiny_run("sbn", "exact", {{"layers", "3,2"}, {"activity", std::to_string(activity)}});
  const auto& net = dynamic_cast<const Sbn&>(*run.model);
  const Batch one = row_of(tiny_batch(net), 0);
  const Latents z = every_latent(net, one);
  const std::vector<Tensor> s{one.x.expand({32, kBits}), z[0].squeeze(1), z[1].squeeze(1)};

  // Written from the tables, for parents that are 0 or 1, with none of the model's own scoring.
  std::vector<Tensor> agreement;
  Tensor joint = torch::ones({32}, torch::kDouble);
  for (size_t l = 0; l < 3; ++l) {
    Tensor input = net.layers()[l]->uncentred_bias();
    if (l < 2) input = input + s[l + 1].mm(net.layers()[l]->weight.t());
    agreement.push_back((2 * s[l] - 1) * input);
    joint = joint * agreement.back().sigmoid().prod(1);
  }
  const Tensor posterior = joint / joint.sum();
  for (size_t l = 0; l < 2; ++l) {
    const SigmoidLayer& layer = *net.layers()[l];
    const Tensor closed_form = (posterior.unsqueeze(1) * (-agreement[l]).sigmoid() * (2 * s[l] - 1)).t().mm(s[l + 1]);
    const auto found = torch::autograd::grad({net.posterior(one)->log_partition()}, {layer.weight, layer.bias});
    // Moving a table's weight alone moves the centred bias by that much times the activity.
    CHECK(distance(found[0] + found[1].unsqueeze(1) * activity, closed_form) < 1e-12);
  }
}

TEST_CASE("enumeration in pieces gives the same values and gradients as all at once") {
  const Run run = tiny_run("sbn", "exact", {{"layers", "3,2"}, {"autoregressive", "true"}});
  const Batch batch = tiny_batch(*run.model);
  const auto parameters = run.model->parameters();
  const Enumeration pieces(
      Nodes::bits({3, 2}, 5, torch::kDouble), [&](const Latents& z) { return run.model->log_joint(batch, z); },
      parameters);
  const auto whole = run.model->posterior(batch);
  CHECK(distance(pieces.log_partition(), whole->log_partition()) < 1e-12);
  CHECK(distance(gradient(pieces.log_partition(), parameters), gradient(whole->log_partition(), parameters)) < 1e-12);
  CHECK(distance(pieces.best(), whole->best()) == 0);
  CHECK(distance(pieces.marginals(), whole->marginals()) < 1e-12);
}

TEST_CASE("a Gibbs sweep leaves the exact posterior as it is, at any temperature") {
  const auto [name, options] =
      GENERATE(from_range(std::vector<Variant>{{"sbn", {}},
                                               {"sbn", {{"autoregressive", "true"}, {"layers", "2,2"}}},
                                               {"mixture", {}},
                                               {"hmm", {}},
                                               {"factorial-hmm", {}},
                                               {"bernoulli-vae", {}},
                                               {"categorical-vae", {}}}));
  const double power = GENERATE(1.0, 0.4);
  CAPTURE(name, options.values(), power);
  const torch::NoGradGuard no_gradient;
  const Run run = tiny_run(name, "gibbs", options);
  const Model& model = *run.model;
  const Batch one = row_of(tiny_batch(model), 1);
  const Latents all = every_latent(model, one);
  const Tensor table = torch::cat(all, 2).flatten(1);
  const Tensor before =
      (total(model.log_prior(one, all)) + power * model.log_likelihood(one, all)).softmax(0).squeeze(1);

  Tensor after = torch::zeros_like(before);
  for (int64_t from = 0; from < table.size(0); ++from) {
    Latents start;
    for (const Tensor& layer : all) start.push_back(layer.narrow(0, from, 1));
    const Tensor moves = expectation([&](Random& random) {
      const auto* blocks = dynamic_cast<const Blockwise*>(&model);
      const auto target = [&](const Latents& z) {
        return (total(model.log_prior(one, z)) + power * model.log_likelihood(one, z)).unsqueeze(2);
      };
      const Latents to = blocks != nullptr ? blocks->resample(one, start, power, random)
                                           : single_site_sweep(model.latent(), start, target, random);
      return (table == torch::cat(to, 2).flatten(1)).all(1).to(torch::kDouble);
    });
    CHECK(moves.min().item<double>() > 0);
    after += before[from] * moves;
  }
  CHECK(distance(after, before) < 1e-12);
}

TEST_CASE("mean-field sweeps never lower their bound, and it never exceeds the likelihood") {
  const auto [name, options] =
      GENERATE(from_range(std::vector<Variant>{{"sbn", {{"layers", "5"}, {"activity", "0.2"}}},
                                               {"sbn", {{"layers", "4,3"}, {"autoregressive", "true"}}},
                                               {"hmm", {}},
                                               {"factorial-hmm", {{"chains", "3"}, {"states", "3"}}}}));
  const bool whole_chains = GENERATE(false, true);
  const double scale = GENERATE(0.0, 2.0);
  CAPTURE(name, options.values(), whole_chains, scale);
  const Run run = tiny_run(name, "mean-field", options);
  perturb(*run.model, 9, scale);
  const Batch batch = tiny_batch(*run.model);
  const Tensor exact = run.model->posterior(batch)->log_partition();
  const auto bound = dynamic_cast<const Blockwise&>(*run.model).factorized_bound(batch, whole_chains);
  const Tensor first = bound->value();
  Tensor previous = first;
  for (int sweep = 0; sweep < 8; ++sweep) {
    bound->sweep();
    const Tensor value = bound->value();
    CHECK((value - previous).min().item<double>() > -1e-8);
    CHECK((exact - value).min().item<double>() > -1e-8);
    previous = value;
  }
  CHECK((previous - first).min().item<double>() > 0.01);
  if (name == "hmm" && whole_chains) {
    CHECK(distance(previous, exact) < 1e-10);
    CHECK(distance(gradient(previous, run.model->parameters()), gradient(exact, run.model->parameters())) < 1e-10);
  }
}

TEST_CASE("a factorial HMM too large to enumerate still normalizes its emissions") {
  const Run run = tiny_run("factorial-hmm", "gibbs", {{"chains", "7"}, {"states", "4"}, {"no-eos", "true"}});
  REQUIRE(run.model->why_intractable());
  Random random(6);
  const Latents z = run.model->simulate(1, random, {.max_length = 2}).z;
  const Batch all = every_example(*run.model, 2);
  CHECK(std::abs(
            run.model->log_likelihood(all, {z.front().expand({1, all.size(), -1, -1, -1})}).exp().sum().item<double>() -
            1) < 1e-10);
}

TEST_CASE("with the true posterior as q, every log weight is the likelihood") {
  const Run run = tiny_run("neural-hmm", "exact");
  const Batch batch = tiny_batch(*run.model);
  const auto posterior = run.model->posterior(batch);
  const auto& chain = dynamic_cast<const Chain&>(*posterior);
  Random random(7);
  const Draw draw = chain.directed().sample(6, random);
  CHECK(distance(run.model->log_joint(batch, draw.z) - total(draw.log_prob), chain.log_partition()) < 1e-10);
  CHECK(distance(chain.lower_bound(chain.directed()), chain.log_partition()) < 1e-10);
}

TEST_CASE("a mixture of language models runs only the components that were drawn") {
  const Run run = tiny_run("rnnlm-mixture", "reinforce");
  const Batch batch = tiny_batch(*run.model);
  const Tensor unused = run.model->named_parameters()["decoder.lstm1.bias"];
  const auto reaches_unused = [&](const Tensor& z) {
    return torch::autograd::grad({run.model->log_likelihood(batch, {z}).sum()}, {unused}, {}, false, false, true)
        .front()
        .defined();
  };
  const Tensor z = indicators(torch::tensor({{0, 2, 0}}), 3, torch::kDouble);
  CHECK_FALSE(reaches_unused(z));
  CHECK(reaches_unused(z.clone().requires_grad_()));
}
