#include <lvzoo/inference/likelihood/annealing.h>
#include <lvzoo/inference/likelihood/importance.h>
#include <lvzoo/train/export/torchscript.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <fmt/format.h>

#include "tests/support/library.h"
#include "tests/support/tiny.h"

namespace lvzoo::testing {
namespace {

Run conditional_run(const std::string& model, const std::string& entry, const Options& options) {
  const Setup setup = resolve(registry(), model, entry,
                              tiny_sizes(model).with({{"inputs", "u,v"}, {"precision", "float64"}}).with(options));
  DataShape shape = DataShape::bits(kBits);
  shape.describe_inputs(Random(1).normal({10, 2}, torch::kDouble));
  Vocabulary vocabulary;
  vocabulary.names = {.inputs = {"u", "v"}, .input_levels = {{}, {}}};
  Run run = Run::build(setup, vocabulary, shape);
  perturb(*run.model, 1);
  return run;
}

}  // namespace

TEST_CASE("a conditional net is a distribution for each input, which its draws, bounds and estimates follow") {
  const std::string name = GENERATE("sbn", "bernoulli-vae", "categorical-vae");
  const std::string roles = GENERATE("prior", "emissions", "prior,emissions");
  CAPTURE(name, roles);
  const Run run = conditional_run(name, "vimco", {{"inputs-affect", roles}});
  const Model& model = *run.model;
  const torch::NoGradGuard no_gradient;
  Batch all = Batch::bits(torch::cartesian_prod(std::vector<Tensor>(kBits, torch::arange(2))).to(torch::kDouble));
  const Tensor at_the_means = model.posterior(all)->log_partition(),
               inputs = torch::tensor({{2.0, -3.0}}, torch::kDouble);
  all.inputs = inputs.repeat({all.size(), 1});
  const Tensor exact = model.posterior(all)->log_partition();
  CHECK(std::abs(exact.logsumexp(0).item<double>()) < 1e-10);
  CHECK(distance(exact, at_the_means) > 0.01);

  constexpr int64_t kDraws = 20'000;
  Random random(2);
  const Tensor drawn = model.simulate(kDraws, random, {.inputs = inputs.repeat({kDraws, 1})}).batch.x;
  CHECK(distance((drawn.unsqueeze(1) == all.x).all(2).to(torch::kDouble).mean(0), exact.exp()) < 0.015);
  CHECK(distance(importance_estimate(model, all, *run.guide->forward(all), kDraws, random).log_likelihood, exact) <
        0.1);
  CHECK(distance(annealed_estimate(model, all, {.steps = 20, .chains = 500}, random).exp(), exact.exp()) < 0.03);
  if (const auto* blocks = dynamic_cast<const Blockwise*>(&model)) {
    const auto bound = blocks->factorized_bound(all, /*whole_chains=*/true);
    for (int sweep = 0; sweep < 10; ++sweep) bound->sweep();
    CHECK((exact - bound->value()).min().item<double>() > 0);
    CHECK((exact - bound->value()).max().item<double>() < 0.5);
  }
}

TEST_CASE("a conditional net exports, scored exactly or by its guide", "[export]") {
  const auto [name, sizes] = GENERATE(table<std::string, Options>({{"sbn", {}},
                                                                   {"sbn", {{"layers", "15,9"}}},
                                                                   {"bernoulli-vae", {}},
                                                                   {"bernoulli-vae", {{"latent", "25"}}},
                                                                   {"categorical-vae", {}},
                                                                   {"categorical-vae", {{"variables", "15"}}}}));
  CAPTURE(name, sizes.values());
  // An export is compared with its model, at random inputs, before it is returned.
  CHECK_NOTHROW(export_torchscript(conditional_run(name, "vimco", sizes.with({{"inputs-affect", "prior,emissions"}}))));
}

TEST_CASE("inputs are not scored, and may be constant") {
  std::string rows = "never,u,a,b\n";
  for (int row = 0; row < 200; ++row) rows += fmt::format("0,{0},{0},{1}\n", row % 2, 1 - row % 2);
  Library lvzoo;
  const std::string model = GENERATE("sbn --layers 3", "bernoulli-vae --latent 2 --hidden 8 --lr 0.02");
  const Json score = lvzoo.train("run", fmt::format("--model {} --inputs never,u --epochs 100 --data {}", model,
                                                    lvzoo.write("rows.csv", rows)))["valid"];
  CHECK(std::abs(score["baseline_nll"].get<double>() - 2 * std::log(2)) < 0.1);
  CHECK(score["nll"].get<double>() < 0.2);  // it would be log 2 without the inputs
  for (const char* later : {"u,never\n1,0\n0,0\n", "never,u,a,b\n0,1,,\n0,0,1,1\n"}) {
    const std::vector<Json> expected = lvzoo.predict("run", later);
    CHECK(expected.at(0)["mean"][0] > 0.85);
    CHECK(expected.at(1)["mean"][0] < 0.15);
  }
}

}  // namespace lvzoo::testing
