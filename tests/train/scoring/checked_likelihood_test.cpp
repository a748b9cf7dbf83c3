// Estimates of log p(x) and their checks, on models just too large for exact scores to be the default.
#include <lvzoo/inference/likelihood/annealing.h>
#include <lvzoo/inference/likelihood/weight_tails.h>
#include <lvzoo/train/store/tensors.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/support/library.h"
#include "tests/support/tiny.h"

using namespace lvzoo;
using namespace lvzoo::testing;
using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::WithinAbs;

namespace {

// Twenty hidden units over 128 pixels that each follow one unit closely, so that a guide has much to get wrong.
struct SharpNet : Library {
  SharpNet() {
    Json weight = Json::array();
    for (int pixel = 0; pixel < 128; ++pixel) {
      std::vector<double> row(20);
      row[pixel % 20] = 4;
      row[(7 * pixel + 3) % 20] += pixel % 3 - 1;
      weight.push_back(row);
    }
    import("run", {{"model", "sbn"},
                   {"prior", std::vector<double>(20, -0.5)},
                   {"layers", {{{"weight", weight}, {"bias", std::vector<double>(128, -2)}}}}});
    const Json drawn = sample("run", "--count 8");
    for (const Json& bits : drawn["samples"]) lines += bits.dump().substr(1, 255) + "\n";
    data = " --precision float32 --data " + write("eight.csv", lines);
  }

  // Multiplies the guide's output layer: 0 makes q uniform, and a large negative number makes it sure and wrong.
  void scale_guide(double factor) {
    const TensorFile weights = read_tensors(*this / "run/model.safetensors");
    for (const auto& [name, tensor] : under_prefix(weights.tensors, "guide.head.")) tensor.mul_(factor);
    write_tensors(*this / "run/model.safetensors", weights);
  }

  std::string lines, data;
};

bool warns_of(const Json& document, const std::string& kind) {
  return std::ranges::any_of(document["warnings"], [&](const Json& warning) { return warning["kind"] == kind; });
}

}  // namespace

TEST_CASE("the default score is the model's, whatever its guide, and a named method warns instead") {
  SharpNet lvzoo;
  const auto exact = lvzoo.eval("run", lvzoo.data + " --evaluator exact")["nll"].get<double>();
  const Json good = lvzoo.eval("run", lvzoo.data);
  CHECK(good["nll_kind"] == "importance");
  CHECK(good["warnings"].empty());
  CHECK_THAT(good["nll"].get<double>(), WithinAbs(exact, 0.1));

  for (const double factor : {-1e3, 0.0}) {
    CAPTURE(factor);
    lvzoo.scale_guide(factor);
    const Json annealed = lvzoo.eval("run", lvzoo.data);
    CHECK(annealed["nll_kind"] == "ais");
    CHECK_THAT(annealed["nll"].get<double>(), WithinAbs(exact, 0.5));

    const Json named = lvzoo.eval("run", lvzoo.data + " --evaluator importance --gaps");
    CHECK(named["nll"].get<double>() > exact + 5);
    CHECK(named["nll"].get<double>() - named["nll_error"].get<double>() < exact);
    CHECK(warns_of(named, "unreliable-score"));
    CHECK(named["gaps"]["approximation"].get<double>() >= 0);
  }
  CHECK(warns_of(lvzoo.eval("run", lvzoo.data + " --evaluator ais --ais-steps 2"), "unreliable-score"));
  CHECK_THAT(lvzoo.eval("run", lvzoo.data + " --evaluator refit")["nll"].get<double>(), WithinAbs(exact, 0.2));

  const std::vector<Json> answers = lvzoo.infer("run", lvzoo.lines, "--precision float32");
  const std::vector<Json> truths = lvzoo.infer("run", lvzoo.lines, "--precision float32 --evaluator exact");
  for (size_t i = 0; i < answers.size(); ++i) {
    CHECK(answers[i]["log_prob_kind"] == "ais");
    CHECK(truths[i]["log_prob_kind"] == "exact");
    CHECK_THAT(answers[i]["log_prob"].get<double>(), WithinAbs(truths[i]["log_prob"].get<double>(), 1.5));
  }
}

TEST_CASE("nll_error covers the true error of trained runs, and is not much wider") {
  Library lvzoo;
  std::vector<double> ratios;
  for (const std::string run :
       {"sbn --layers 12 --inference wake-sleep", "sbn --layers 14 --inference rws:guide-lr=1e-6",
        "bernoulli-vae --latent 10 --hidden 32 --inference reinforce",
        "categorical-vae --variables 3 --hidden 32 --inference reinmax",
        "bernoulli-vae --latent 14 --hidden 64 --inference reinmax",
        "categorical-vae --variables 4 --hidden 64 --inference gumbel",
        "vae --latent 2 --hidden 16 --inference reparam", "mixture --components 30 --inference nvil"}) {
    const Json trained =
        lvzoo.train("run", "--data digits --batch-size 100 --lr 0.02 --epochs 25 --force --model " + run);
    REQUIRE(trained["test"]["nll_kind"] == "exact");
    for (const char* samples : {"30", "300"}) {
      const Json estimate =
          lvzoo.eval("run", std::string("--data digits --evaluator importance --eval-samples ") + samples);
      const double error = estimate["nll"].get<double>() - trained["test"]["nll"].get<double>();
      CAPTURE(run, samples, error);
      CHECK(estimate["nll_error"] > error);
      if (error > 0.1) ratios.push_back(estimate["nll_error"].get<double>() / error);
    }
  }
  CAPTURE(ratios);
  REQUIRE(ratios.size() >= 3);
  std::ranges::sort(ratios);
  CHECK(ratios[ratios.size() / 2] < 8);
  CHECK_THAT(lvzoo.notes(), ContainsSubstring("a rough upper estimate"));
}

TEST_CASE("the weights show their tail index, and their growth the bias of log-normal ones") {
  Random random(1);
  const Tensor uniform = random.uniform({4000, 200}, torch::TensorOptions(torch::kDouble));
  for (const double k : {0.3, 0.7, 1.4})
    CHECK_THAT(pareto_k(-k * uniform.log()).median().item<double>(),
               WithinAbs(0.95 * k + 0.025, 0.04));  // with its prior
  CHECK(pareto_k(torch::zeros({100, 2}, torch::kDouble)).isnan().all().item<bool>());
  // The log of a mean of n weights with variance v is too low by about v / 2n.
  const Tensor log_weights = 0.5 * random.normal({1000, 4000}, torch::TensorOptions(torch::kDouble));
  CHECK_THAT(growth_from_a_tenth(log_weights).mean().item<double>(),
             WithinAbs(std::expm1(0.25) / 2 * (0.01 - 0.001), 5e-5));
}

TEST_CASE("annealing a sample of many examples gives the mean of annealing them all") {
  SharpNet lvzoo;
  std::string lines;
  const Json drawn = lvzoo.sample("run", "--count 1500 --seed 1");
  for (const Json& bits : drawn["samples"]) lines += bits.dump().substr(1, 255) + "\n";
  const std::string data = "--precision float32 --data " + lvzoo.write("many.csv", lines);
  const auto truth = lvzoo.eval("run", data + " --eval-samples 200")["nll"].get<double>();
  lvzoo.scale_guide(0.3);
  CHECK(lvzoo.eval("run", data + " --eval-samples 10 --evaluator importance")["nll"].get<double>() > truth + 1);
  const Json annealed = lvzoo.eval("run", data + " --eval-samples 10");
  CHECK(annealed["annealed_examples"] < 1000);
  CHECK_THAT(annealed["nll"].get<double>(), WithinAbs(truth, 0.4));

  // It took more examples than the fewest, which are enough for a looser check.
  const Json loose =
      lvzoo.eval("run", data + " --eval-samples 10 --ais-steps 20 --always-anneal --score-tolerance 0.5");
  CHECK(annealed["annealed_examples"] > loose["annealed_examples"]);
  CHECK(annealed["reliable"] == true);
}

TEST_CASE("annealing takes more steps while its check fails, and gives up at four times as many") {
  SharpNet lvzoo;
  const auto exact = lvzoo.eval("run", lvzoo.data + " --evaluator exact")["nll"].get<double>();
  lvzoo.scale_guide(0);
  const Json content = lvzoo.eval("run", lvzoo.data + " --ais-steps 30 --score-tolerance 0.2");
  CHECK(content["ais_steps"] == 30);
  const Json grown = lvzoo.eval("run", lvzoo.data + " --ais-steps 30 --score-tolerance 0.02");
  CHECK(grown["ais_steps"] > 30);
  CHECK(grown["reliable"] == true);
  CHECK_THAT(grown["nll"].get<double>(), WithinAbs(exact, 0.02 * exact));
  const Json hopeless = lvzoo.eval("run", lvzoo.data + " --ais-steps 1");
  CHECK(hopeless["ais_steps"] == 4);
  CHECK(warns_of(hopeless, "unreliable-score"));
}

TEST_CASE("a noisy sandwich takes more examples, and no score fails its check with steps to spare") {
  SharpNet lvzoo;
  std::string lines;
  const Json drawn = lvzoo.sample("run", "--count 400 --seed 1");
  for (const Json& bits : drawn["samples"]) lines += bits.dump().substr(1, 255) + "\n";
  const std::string flags =
      "--precision float32 --eval-samples 2 --always-anneal --ais-steps 10 --ais-chains 1 --data " +
      lvzoo.write("many.csv", lines);
  lvzoo.scale_guide(0.3);
  int settled_by_examples = 0;
  for (int rung = 0; rung < 20; ++rung) {
    const double tolerance = 0.1 * std::pow(0.85, rung);
    CAPTURE(tolerance);
    const Json score = lvzoo.eval("run", flags + " --score-tolerance " + std::to_string(tolerance));
    const std::string stages = lvzoo.take_stages();
    CHECK((score["reliable"] == true || score["ais_steps"] == 40));
    if (stages.find("more examples") != std::string::npos && score["reliable"] == true) ++settled_by_examples;
  }
  CHECK(settled_by_examples > 0);
}

TEST_CASE("the check of an estimate over 200 bits under a nonlinear decoder covers what annealing finds") {
  Library lvzoo;
  std::filesystem::create_directory_symlink(std::filesystem::path(LVZOO_SOURCE) / "weights/bernoulli-vae",
                                            lvzoo / "run");
  std::string lines;
  const Json drawn = lvzoo.sample("run", "--count 64");
  for (const Json& bits : drawn["samples"]) lines += bits.dump().substr(1, 2 * 784 - 1) + "\n";
  const std::string data = "--eval-samples 10 --data " + lvzoo.write("drawn.csv", lines);
  const Json named = lvzoo.eval("run", data + " --evaluator importance");
  const Json annealed = lvzoo.eval("run", data + " --ais-chains 1 --ais-steps 30");
  REQUIRE(annealed["nll_kind"] == "ais");
  CHECK(named["nll"].get<double>() - named["nll_error"].get<double>() < annealed["nll"].get<double>());
}

TEST_CASE("annealing from a guide is unbiased for p(x), with few steps and in every kind of net") {
  const auto [model, options] = GENERATE(table<std::string, Options>(
      {{"sbn", {{"precision", "float32"}}}, {"sbn", {{"autoregressive", "true"}}}, {"vae", {}}}));
  const Run run = tiny_run(model, "rws", options);
  const Batch batch = tiny_batch(*run.model);
  const torch::NoGradGuard no_gradient;
  const Tensor exact = run.model->posterior(batch)->log_partition();
  const auto q = run.guide->forward(batch);
  Random random(1);
  CHECK(distance(annealed_estimate(*run.model, batch, {4, 40'000}, random, q.get()), exact) < 0.02);

  const Batch many = Batch::bits(batch.x.repeat({1000, 1}));
  const Sandwich both = annealed_sandwich(*run.model, many, {3, 2}, random, run.guide->forward(many).get());
  CHECK(both.lower.mean().item<double>() < exact.mean().item<double>());
  CHECK(both.upper.mean().item<double>() > both.lower.mean().item<double>());
}

TEST_CASE("refit gives one score for one model, whatever its guide and whichever command asks") {
  Library lvzoo;
  const std::string scoring = " --data bars --evaluator refit --refit-steps 60 --eval-samples 5";
  lvzoo.train("start",
              "--model sbn --layers 20,6 --inference rws --epochs 3 --lr 0.03 --batch-size 100 --data bars --evaluator "
              "importance --eval-samples 2");
  const Json direct = lvzoo.eval("start", scoring)["nll"];
  CHECK(lvzoo.train("a", "--init start --freeze model --epochs 1 --inference rws" + scoring)["test"]["nll"] == direct);
  CHECK(lvzoo.train("b", "--init start --freeze model --epochs 1 --inference rws:guide-hidden=20" +
                             scoring)["test"]["nll"] == direct);
}

TEST_CASE("epochs are chosen by an annealed score once the guide falls far behind") {
  Library lvzoo;
  // With one step to fit it, the guide that scores gibbs stays untrained while the model improves.
  const Json result = lvzoo.train("run",
                                  "--model sbn --layers 40 --inference gibbs --data digits --batch-size 100 --lr 0.03 "
                                  "--epochs 8 --refit-steps 1 --eval-samples 20");
  const std::vector<Json> curve = lvzoo.metrics("run");
  CHECK(curve.back()["valid_nll_kind"] == "ais");
  CHECK(curve.back()["valid_importance_nll"].get<double>() > curve.back()["valid_nll"].get<double>() + 1);
  CHECK(result["best_epoch"] >= 7);
  CHECK_THAT(curve.back()["valid_nll"].get<double>(), WithinAbs(result["valid"]["nll"].get<double>(), 1));
}

TEST_CASE("--evaluator bound is mean-field's own bound") {
  Library lvzoo;
  const Json trained = lvzoo.train(
      "run", "--model sbn --layers 4 --inference mean-field --data bars --epochs 1 --batch-size 200 --lr 0.1");
  const Json bound = lvzoo.eval("run", "--data bars --evaluator bound --refit-steps 3");
  CHECK_THAT(bound["nll"].get<double>(), WithinAbs(-trained["test"]["elbo"].get<double>(), 1e-5));
}

TEST_CASE("the baseline is the trivial model of the training data, and losing to it warns") {
  Library lvzoo;
  const std::string test = lvzoo.write("test.txt", "a\n");
  lvzoo.train("text", "--model hmm --states 1 --inference em --data " + lvzoo.write("text.txt", "a a\nb a\n"));
  // With one imagined sighting each, <unk>, </s>, a and b have the counts 1, 3, 4 and 2.
  CHECK_THAT(lvzoo.eval("text", "--data " + test)["baseline_nll"].get<double>(), WithinAbs(-std::log(0.4 * 0.3), 1e-6));
  const Json bits = lvzoo.train("bits", "--model sbn --inference exact --epochs 1 --data " +
                                            lvzoo.write("bits.csv", "1,0\n1,1\n1,0\n") + " --test " +
                                            lvzoo.write("one.csv", "0,0\n"));
  CHECK_THAT(bits["test"]["baseline_nll"].get<double>(), WithinAbs(-std::log(0.2 * 0.6), 1e-6));
  lvzoo.import("known", known_hmm());
  CHECK_FALSE(lvzoo.eval("known", "--data " + lvzoo.write("zero.txt", "0\n")).contains("baseline_nll"));

  const std::string net = "--model sbn --layers 4 --inference rws --data bars ";
  CHECK(warns_of(lvzoo.train("wild", net + "--epochs 1 --lr 100"), "worse-than-baseline"));
  CHECK(warns_of(lvzoo.eval("wild", "--data bars"), "worse-than-baseline"));
  CHECK_FALSE(warns_of(lvzoo.train("tame", net + "--epochs 3"), "worse-than-baseline"));
}

TEST_CASE("a run that its budget cut short says so, and one that levelled off does not") {
  Library lvzoo;
  const std::string net = "--model sbn --layers 2 --inference exact --data bars ";
  CHECK(warns_of(lvzoo.train("short", net + "--epochs 3"), "unconverged"));
  CHECK(warns_of(lvzoo.train("instant", net + "--max-seconds 1e-6"), "unconverged"));
  CHECK_THAT(lvzoo.notes(), ContainsSubstring("inside the first pass"));
  CHECK(lvzoo.train("long", net + "--epochs 150 --patience 0 --batch-size 500 --lr 0.1")["warnings"].empty());
}

TEST_CASE("commands that use a failed run say so, and its advice names only options that apply") {
  const Shell shell;
  const Outcome failed =
      shell.run("lvzoo train --model vae --latent 3 --hidden 4 --inference reparam --data bars --lr 1e6 --out run");
  CHECK_THAT(failed.err, ContainsSubstring("try a lower --lr, or some --clip") && !ContainsSubstring("smoothing"));
  for (const std::string command :
       {"sample run --out drawn.txt", "infer run --data drawn.txt", "export run --out run.pt"}) {
    CHECK_THAT(shell.run("lvzoo " + command).err, ContainsSubstring("the run failed"));
  }
}
