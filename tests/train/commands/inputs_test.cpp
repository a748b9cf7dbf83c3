// Mixed columns, inputs and lags, against closed forms.
#include <lvzoo/train/run/run.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <fmt/format.h>

#include <random>

#include "tests/support/library.h"
#include "tests/support/program.h"

using namespace lvzoo;
using namespace lvzoo::testing;
using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::WithinAbs;
using Catch::Matchers::WithinRel;

namespace {

// Two regimes that u chooses between, and columns of each kind that depend on both.
std::string regimes_table(int rows) {
  std::mt19937 engine(1);
  std::normal_distribution<double> normal;
  std::string text = "u,y,n,c\n";
  for (int i = 0; i < rows; ++i) {
    const double u = normal(engine);
    const bool high = u + normal(engine) > 0;
    const double y = (high ? 8 + u : -u) + normal(engine) / 2;
    const int n = std::poisson_distribution<int>(std::exp((high ? 2 : 0) + u / 4))(engine);
    text += fmt::format("{},{},{},{}\n", u, y, n, normal(engine) + u / 2 > (high ? 0.5 : -0.5) ? "red" : "blue");
  }
  return text;
}

Json estimate_in(const Json& result, const Json& keys) {
  for (const Json& estimate : result["estimates"]) {
    Json matched = estimate;
    matched.update(keys);
    if (matched == estimate) return estimate;
  }
  FAIL("no estimate has " << keys);
  return {};
}

}  // namespace

TEST_CASE("one component with an input is least squares, with its standard errors") {
  Library lvzoo;
  // Sxx = 10, Sxy = 8 and the residuals' squares sum to 3.6.
  const std::string data = lvzoo.write("line.csv", "x,y\n1.5,2.5\n0.5,0.5\n2.5,1.5\n4.5,3.5\n3.5,4.5\n");
  const Json result =
      lvzoo.train("run", "--model mixture --components 1 --inputs x --inputs-affect emissions --data " + data);
  const Json slope = estimate_in(result, {{"input", "x"}});
  CHECK_THAT(slope["value"].get<double>(), WithinAbs(0.8, 1e-6));
  CHECK_THAT(slope["standard_error"].get<double>(), WithinRel(std::sqrt(3.6 / 5 / 10), 1e-4));
  CHECK_THAT(estimate_in(result, {{"input", "(intercept)"}})["value"].get<double>(), WithinAbs(0.5, 1e-6));
  CHECK_THAT(estimate_in(result, {{"parameter", "deviation"}})["standard_error"].get<double>(),
             WithinRel(std::sqrt(3.6 / 5 / 10), 1e-4));
  CHECK_THAT(lvzoo.read("run/profiles.tex"), ContainsSubstring("0.80 (0.27)"));
  CHECK_THAT(lvzoo.read("run/profiles.csv"), ContainsSubstring("0,coefficient,y,,x,0.8,0.268"));
}

TEST_CASE("a class as an input gives the odds ratio and the rate ratio of a two-way table") {
  Library lvzoo;
  std::string text = "g,c,n\n";
  for (int i = 0; i < 100; ++i)
    text += i < 40 ? fmt::format("a,{},{}\n", i < 10 ? "yes" : "no", 1 + i % 2 * 2)
                   : fmt::format("b,{},6\n", i < 80 ? "yes" : "no");
  const Json result = lvzoo.train(
      "run", "--model mixture --components 1 --inputs g --inputs-affect emissions --column-types n=poisson --data " +
                 lvzoo.write("a.csv", text));
  const Json odds = estimate_in(result, {{"column", "c"}, {"input", "g=b"}}),
             rates = estimate_in(result, {{"column", "n"}, {"input", "g=b"}});
  CHECK_THAT(odds["value"].get<double>(), WithinAbs(std::log(40.0 * 30 / (20 * 10)), 1e-3));
  CHECK_THAT(odds["standard_error"].get<double>(),
             WithinRel(std::sqrt(1 / 10.0 + 1 / 30.0 + 1 / 40.0 + 1 / 20.0), 1e-3));
  CHECK_THAT(rates["value"].get<double>(), WithinAbs(std::log(3), 1e-3));
  CHECK_THAT(rates["standard_error"].get<double>(), WithinRel(std::sqrt(1 / 80.0 + 1 / 360.0), 1e-3));
}

TEST_CASE("standard errors are withheld at a boundary, and where the model is not identified") {
  Library lvzoo;
  std::string apart = "y,c\n", one_column = "c\n";
  for (int i = 0; i < 60; ++i) {
    apart += fmt::format("{},{}\n", i % 2 * 50 + std::sin(i), i % 2 == 0 || i % 3 == 0 ? "p" : "q");
    one_column += i % 3 == 0 ? "p\n" : "q\n";
  }
  const Json result = lvzoo.train("apart", "--model mixture --components 2 --data " + lvzoo.write("a.csv", apart));
  for (const Json& estimate : result["estimates"]) {
    const double value = estimate["value"];
    CAPTURE(estimate);
    CHECK(estimate.contains("withheld") == (estimate["parameter"] == "probability" && (value < 0.01 || value > 0.99)));
  }
  const Json flat = lvzoo.train(
      "flat", "--model mixture --components 2 --emission categorical --data " + lvzoo.write("b.csv", one_column));
  CHECK(estimate_in(flat, {{"parameter", "weight"}})["standard_error"].is_null());
}

TEST_CASE("EM with inputs never lowers its objective, and ends where the gradient vanishes") {
  const std::string model = GENERATE("mixture --components 2 --inputs-affect prior,emissions",
                                     "hmm --states 2 --inputs-affect transitions,emissions --lags 1");
  CAPTURE(model);
  Library lvzoo;
  const std::string flags =
      "--model " + model + " --inputs u --column-types n=poisson --data " + lvzoo.write("a.csv", regimes_table(200));
  const Json result = lvzoo.train("run", flags + " --restarts 1 --smoothing 0");
  const std::vector<Json> curve = lvzoo.metrics("run");
  for (size_t i = 1; i < curve.size(); ++i)
    CHECK(curve[i]["train_objective"].get<double>() >= curve[i - 1]["train_objective"].get<double>() - 1e-8);
  CHECK(estimate_in(result, {{"parameter", "deviation"}})["standard_error"].is_number());
  const Json polished = lvzoo.train(
      "more", flags + " --inference exact --epochs 30 --lr 0.001 --batch-size 200 --init " + (lvzoo / "run").string());
  CHECK_THAT(polished["fit"]["log_likelihood"].get<double>(),
             WithinAbs(result["fit"]["log_likelihood"].get<double>(), 0.05));
}

TEST_CASE("forecasts of an autoregression have its means and variances") {
  Library lvzoo;
  std::mt19937 engine(2);
  std::string text = "y\n";
  double last = 0;
  for (int i = 0; i < 300; ++i)
    text += fmt::format("{}\n", last = 1 + 0.8 * last + std::normal_distribution<double>()(engine));
  const Json result = lvzoo.train("run", "--model hmm --states 1 --lags 1 --data " + lvzoo.write("a.csv", text));
  const double slope = estimate_in(result, {{"input", "y[t-1]"}})["value"],
               intercept = estimate_in(result, {{"input", "(intercept)"}})["value"];
  const double deviation = estimate_in(result, {{"parameter", "deviation"}})["value"];
  double mean = last, variance = 0;
  const std::vector<Json> steps = lvzoo.predict("run", text, "--steps 4");
  REQUIRE(steps.size() == 4);
  for (const Json& step : steps) {
    mean = intercept + slope * mean;
    variance = slope * slope * variance + deviation * deviation;
    CHECK_THAT(step["mean"][0].get<double>(), WithinAbs(mean, step["step"] == 1 ? 1e-8 : 0.05));
    CHECK_THAT(step["variance"][0].get<double>(), WithinRel(variance, step["step"] == 1 ? 1e-8 : 0.05));
  }
}

TEST_CASE("steps that are only conditioned on count in no baseline and no BIC") {
  Library lvzoo;
  std::mt19937 engine(3);
  std::string text = "who,y\n";
  for (int i = 0; i < 800; ++i) text += fmt::format("{},{}\n", i / 4, std::normal_distribution<double>()(engine));
  const Json result =
      lvzoo.train("run", "--model hmm --states 1 --lags 2 --sequence-column who --data " + lvzoo.write("a.csv", text));
  const double nll = result["train"]["nll"];
  CHECK(result["fit"]["observations"] == 400);
  CHECK_THAT(result["train"]["baseline_nll"].get<double>(), WithinAbs(nll, 0.05));
  CHECK_THAT(result["train"]["nll_per_step"].get<double>(), WithinRel(nll / 2, 1e-9));
}

TEST_CASE("simulations at given inputs follow the model there") {
  const std::string model = GENERATE("mixture --components 2 --inputs-affect prior,emissions",
                                     "hmm --states 2 --inputs-affect transitions,emissions");
  Library lvzoo;
  lvzoo.train("run", "--model " + model + " --columns y --inputs u --restarts 2 --data " +
                         lvzoo.write("a.csv", regimes_table(200)));
  const Run run = Run::open(lvzoo.known, lvzoo / "run");
  const bool has_steps = model.starts_with("hmm");
  Random random(0);
  const Tensor inputs =
      torch::randn(has_steps ? std::vector<int64_t>{4000, 3, 1} : std::vector<int64_t>{4000, 1}, torch::kDouble);
  Batch batch = run.model->simulate(4000, random, {.max_length = 3, .inputs = inputs}).batch;
  batch.inputs = inputs;
  // The score has mean 0 under the model's own distribution.
  for (const Tensor& gradient :
       torch::autograd::grad({run.model->posterior(batch)->log_partition().mean()}, run.model->parameters()))
    CHECK(gradient.abs().max().item<double>() < 0.6);
}

TEST_CASE("an input that adds nothing is refused") {
  Library lvzoo;
  const std::string flags = "--model mixture --columns y --data " +
                            lvzoo.write("a.csv", "y,u,v,k\n1.5,1,3,7\n0.5,2,5,7\n2.5,4,9,7\n1,5,11,7\n");
  CHECK_THROWS_WITH(lvzoo.train("run", flags + " --inputs u,v"), ContainsSubstring("the input \"v\""));
  CHECK_THROWS_WITH(lvzoo.train("run", flags + " --inputs k,u"), ContainsSubstring("the input \"k\""));
}

TEST_CASE("answers in CSV keep every row and cell, and add each class's probability") {
  const Shell shell;
  shell.write("a.csv", regimes_table(100));
  shell.write("b.csv", "note,u,y,n,c\n\"two\nlines\",0.5,8,9,red\nno input,,8,9,red\nno values,0.5,,,\n");
  shell.run("lvzoo train --model mixture --components 2 --inputs u --data a.csv --out run --json").json();
  const std::string answers = shell.run("lvzoo infer run --data b.csv --format csv").out;
  CHECK_THAT(answers, ContainsSubstring("c,cluster,probability,probability_0,probability_1\n\"two\nlines\",") &&
                          ContainsSubstring("no input,,8,9,red,,,,\nno values,0.5,,,,"));
}

TEST_CASE("a user's own profiles.csv is never replaced") {
  const Shell shell;
  shell.write("a.csv", regimes_table(50));
  const std::string train = "lvzoo train --model mixture --components 1 --data a.csv --out run --force";
  CHECK(shell.run(train + " && " + train).status == 0);
  shell.write("run/profiles.csv", "mine\n");
  CHECK(shell.run(train).status == 2);
  CHECK(shell.read("run/profiles.csv") == "mine\n");
}

TEST_CASE("a panel in no order is fitted in the order of its time column") {
  Library lvzoo;
  const std::string flags = "--model hmm --states 2 --sequence-column subject --columns score --data " LVZOO_SOURCE
                            "/tests/fixtures/tables/panel.csv";
  CHECK_THROWS_WITH(lvzoo.train("refused", flags), ContainsSubstring("--time-column \"time\""));
  const Json states = lvzoo.train("run", flags + " --time-column time")["states"];
  for (const int k : {0, 1}) CHECK_THAT(states[k]["transitions"][k].get<double>(), WithinAbs(0.945, 0.011));
}

TEST_CASE("with inputs on the transitions, a state's duration is that of its visits") {
  // The input is high in one state and low in the other, so each state meets only the inputs that keep it going.
  std::mt19937 engine(2);
  std::normal_distribution<double> normal;
  std::string text = "u,x\n";
  std::array<double, 2> steps{}, exits{};
  for (int step = 0, state = 0; step < 1500; ++step) {
    const double u = (state == 0 ? -1.5 : 1.5) + normal(engine);
    text += fmt::format("{},{}\n", u, 20 * state + normal(engine));
    const int next = 2 * u + normal(engine) > 0 ? 1 : 0;
    ++steps[state];
    exits[state] += next != state ? 1 : 0;
    state = next;
  }
  Library lvzoo;
  const Json result =
      lvzoo.train("run", "--model hmm --states 2 --restarts 2 --inputs u --data " + lvzoo.write("a.csv", text));
  for (const Json& found : result["states"]) {
    const int state = found["means"]["x"].get<double>() > 10 ? 1 : 0;
    CHECK_THAT(found["duration"].get<double>(), WithinRel(steps[state] / exits[state], 0.02));
  }
}

TEST_CASE("three rows that lie on a line by chance are no class, but thirty are") {
  const int aligned = GENERATE(3, 30);
  std::mt19937 engine(3);
  std::normal_distribution<double> normal;
  std::string text = "u,x\n";
  for (int row = 0; row < 80 + aligned; ++row) {
    const double u = normal(engine);
    text += fmt::format("{},{}\n", u, row < aligned ? 3 - u + 1e-4 * normal(engine) : u + normal(engine));
  }
  Library lvzoo;
  const Json result =
      lvzoo.train("run", "--model mixture --inputs u --inputs-affect emissions --data " + lvzoo.write("a.csv", text));
  const auto is_narrow = [](const Json& cluster) { return cluster["deviations"]["x"].get<double>() < 0.01; };
  CHECK(std::ranges::count_if(result["clusters"], is_narrow) == (aligned == 30 ? 1 : 0));
  CHECK(result["fit"]["degenerate"] == false);
}
