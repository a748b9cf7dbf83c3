// Mixtures and HMMs of tables, with no option but their size, against published optima and closed forms.
#include <lvzoo/train/commands/commands.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <fmt/ranges.h>

#include <numbers>
#include <random>

#include "tests/support/library.h"

using namespace lvzoo;
using namespace lvzoo::testing;
using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::WithinAbs;

namespace {

const std::string kGaussianMixture = "--model mixture --inference em --emission gaussian ";

std::string fixture_table(const std::string& name) {
  return fmt::format(" --data {}/tests/fixtures/tables/{}.csv ", LVZOO_SOURCE, name);
}

void check_near(const Json& value, double expected, double margin) {
  CHECK_THAT(value.get<double>(), WithinAbs(expected, margin));
}

// The clusters or states, by their mean in a column.
Json in_order_of(const Json& result, const std::string& column) {
  auto classes = result[result.contains("states") ? "states" : "clusters"].get<std::vector<Json>>();
  std::ranges::sort(classes, {}, [&](const Json& each) { return each["means"][column].get<double>(); });
  return classes;
}

// Two columns. Each cluster has a third of the rows, in runs of random length.
std::string separated_rows(int rows) {
  std::mt19937 engine(rows);
  std::normal_distribution<double> noise;
  std::string file = "u,v\n";
  std::array<int, 3> left{rows / 3, rows / 3, rows / 3};
  for (int row = 0, cluster = 0; row < rows; ++row) {
    if (left[cluster] == 0 || engine() % 10 == 0)
      cluster = std::discrete_distribution<int>(left.begin(), left.end())(engine);
    --left[cluster];
    const double u = 9 * cluster + noise(engine);
    file += fmt::format("{:.4f},{:.4f}\n", u, cluster % 2 * 20 + 3 * noise(engine));
  }
  return file;
}

}  // namespace

TEST_CASE("iris, wine and the Nile get their best known fits") {
  const std::string seed = GENERATE("--seed 0", "--seed 1", "--seed 2");
  Library lvzoo;
  const Json iris = lvzoo.train("iris", kGaussianMixture + "--components 3" + fixture_table("iris") + seed);
  check_near(iris["fit"]["log_likelihood"], -180.185, 0.01);
  CHECK(iris["fit"]["free_parameters"] == 2 + 3 * (4 + 10));
  check_near(iris["fit"]["bic"], 2 * 180.185 + 44 * std::log(150), 0.02);
  check_near(iris["fit"]["aic"], 2 * 180.185 + 2 * 44, 0.02);
  CHECK(iris["fit"]["converged"] == true);
  CHECK(iris["fit"]["starts_at_best"] > 1);
  CHECK(iris["valid"].is_null());
  CHECK(iris["warnings"].empty());

  const Json wine = lvzoo.train("wine", kGaussianMixture + "--components 3" + fixture_table("wine") + seed);
  check_near(wine["fit"]["log_likelihood"], -3294.262, 0.01);
  CHECK(wine["clusters"][0]["means"].size() == 13);
  CHECK(wine["clusters"][0]["deviations"].begin().key() == "alcohol");
  CHECK(std::next(wine["clusters"][0]["means"].begin()).key() == "malic_acid");

  const Json nile = lvzoo.train("nile", "--model hmm --inference em --emission gaussian --states 2 --columns flow" +
                                            fixture_table("nile") + seed);
  check_near(nile["fit"]["log_likelihood"], -629.805, 0.01);
  check_near(nile["fit"]["bic"], 2 * 629.805 + 7 * std::log(100), 0.02);
  const Json states = in_order_of(nile, "flow");
  CHECK(states[0]["size"] == 72);
  CHECK(states[1]["size"] == 28);
}

TEST_CASE("each covariance gets the optimum that scikit-learn finds on iris") {
  const auto [covariance, log_likelihood, parameters] = GENERATE(table<std::string, double, int>(
      {{"spherical", -384.314, 17}, {"diagonal", -306.860, 26}, {"tied", -256.354, 24}, {"full", -180.185, 44}}));
  Library lvzoo;
  const Json fit =
      lvzoo.train("run", kGaussianMixture + "--components 3 --covariance " + covariance + fixture_table("iris"))["fit"];
  check_near(fit["log_likelihood"], log_likelihood, 0.01);
  CHECK(fit["free_parameters"] == parameters);
  Observer silent;  // an export checks itself against the model
  CHECK_NOTHROW(export_run(lvzoo.known, lvzoo / "run", {{"out", lvzoo / "run.pt"}}, silent));
  lvzoo.import("imported", lvzoo.tables("run"));
  check_near(lvzoo.eval("imported", fixture_table("iris"))["nll"], -log_likelihood / 150, 1e-4);
}

TEST_CASE("hard tables get the right fit by default") {
  Library lvzoo;
  SECTION("a regime at the very end") {
    const Json result =
        lvzoo.train("run", "--model hmm --inference em --emission poisson --states 2" + fixture_table("late_regime"));
    check_near(in_order_of(result, "cases")[0]["means"]["cases"], 3.01, 0.01);
    check_near(in_order_of(result, "cases")[1]["means"]["cases"], 27.03, 0.01);
  }
  SECTION("clusters that overlap, on which EM is slow") {
    const Json upper =
        in_order_of(lvzoo.train("run", kGaussianMixture + "--components 2" + fixture_table("overlap")), "x")[1];
    check_near(upper["weight"], 0.1669, 0.002);
    check_near(upper["means"]["x"], 2.590, 0.01);
  }
  SECTION("counts in the millions") {
    const Json clusters = in_order_of(
        lvzoo.train("run", "--model mixture --inference em --emission poisson --components 2" + fixture_table("reads")),
        "reads");
    check_near(clusters[0]["means"]["reads"], 19'998'378, 1);
    check_near(clusters[1]["means"]["reads"], 20'038'749, 1);
  }
  SECTION("narrow clusters far apart") {
    const Json clusters =
        in_order_of(lvzoo.train("run", kGaussianMixture + "--components 2" + fixture_table("stamps_far")), "t");
    check_near(clusters[0]["deviations"]["t"], 60.2, 0.1);
    check_near(clusters[1]["deviations"]["t"], 57.6, 0.1);
  }
  SECTION("one outlier") {
    const std::string covariance = GENERATE("auto", "diagonal");
    const Json clusters = in_order_of(
        lvzoo.train("run", kGaussianMixture + "--components 3 --covariance " + covariance + fixture_table("outlier")),
        "x");
    for (const auto& [place, mean] : {std::pair(0, 0.0), {1, 6.0}, {2, 10'000.0}})
      check_near(clusters[place]["means"]["x"], mean, 0.1);
  }
}

TEST_CASE("a start that collapses loses to one that does not") {
  Library lvzoo;
  // Iris is rounded to a millimetre, so a component can shrink onto rows that share a value.
  const Json result = lvzoo.train(
      "run", kGaussianMixture + "--components 3 --covariance diagonal --columns petal_width" + fixture_table("iris"));
  CHECK(result["warnings"].empty());
  for (const Json& cluster : result["clusters"]) CHECK(cluster["deviations"]["petal_width"] > 0.03);
}

TEST_CASE("latent classes have a probability for each answer, and no parameter for an answer that nobody gave") {
  Library lvzoo;
  std::string file = "q1,q2,q3\n";
  for (int i = 0; i < 60; ++i) file += i < 20 ? "a,x,no\n" : i < 30 ? "b,y,yes\n" : "c,y,yes\n";
  const Json result =
      lvzoo.train("run", "--model mixture --inference em --emission categorical --components 2 --data " +
                             lvzoo.write("a.csv", file));
  CHECK(result["fit"]["free_parameters"] == 1 + 2 * (2 + 1 + 1));
  CHECK(result["parameters"] == 9);
  check_near(result["fit"]["log_likelihood"], 20 * std::log(1. / 3) + 10 * std::log(1. / 6) + 30 * std::log(0.5), 0.05);
  check_near(result["fit"]["entropy"], 1, 1e-3);
  const Json& larger = result["clusters"][result["clusters"][0]["size"] == 40 ? 0 : 1];
  CHECK(larger["size"] == 40);
  CHECK(larger["probabilities"]["q1"].size() == 3);
  check_near(larger["probabilities"]["q1"]["c"], 0.75, 1e-3);
}

TEST_CASE("an HMM reports its transitions, durations and stationary distribution") {
  Library lvzoo;
  std::string file = "x\n";
  for (int i = 0; i < 401; ++i) file += fmt::format("{}\n", (i % 20 < 15 ? 0 : 50) + std::sin(i));
  const Json states =
      in_order_of(lvzoo.train("run", "--model hmm --inference em --emission gaussian --states 2 --data " +
                                         lvzoo.write("a.csv", file)),
                  "x");
  check_near(states[0]["duration"], 15, 0.01);
  check_near(states[1]["duration"], 5, 0.01);
  check_near(states[0]["stationary"], 0.75, 1e-3);
  check_near(states[0]["start"], 1, 0.01);
  check_near(states[1]["transitions"][std::stoi(states[0]["name"].get<std::string>())], 0.2, 1e-3);
  CHECK(states[0]["size"] == 301);
}

TEST_CASE("auto finds the size and the covariance, also from a sample of large data") {
  const int rows = GENERATE(300, 12'000);
  const std::string model = GENERATE("mixture", "hmm");
  Library lvzoo;
  const Json result =
      lvzoo.train("run", fmt::format("--model {} --inference em --emission gaussian --restarts 4 --data {}", model,
                                     lvzoo.write("a.csv", separated_rows(rows))));
  const Json& classes = result[model == "hmm" ? "states" : "clusters"];
  REQUIRE(classes.size() == 3);
  for (const Json& each : classes) CHECK(each["size"] == rows / 3);
  const Json& candidates = result["fit"]["candidates"];
  const Json best = *std::ranges::min_element(candidates, {}, [](const Json& each) {
    return std::pair(each["degenerate"].get<bool>(), each["bic"].get<double>());
  });
  CHECK(best["chosen"] == true);
  CHECK(best["covariance"] == "tied");
  CHECK(best["bic"] == result["fit"]["bic"]);
  check_near(lvzoo.eval("run", "--data " + lvzoo.write("b.csv", separated_rows(rows)))["nll"],
             -result["fit"]["log_likelihood"].get<double>() / (model == "hmm" ? 1 : rows), 1e-6);
}

TEST_CASE("what a sample of large data lacks is still fitted") {
  Library lvzoo;
  std::string far = separated_rows(30'000), rare = "a,b\nodd,x\n";
  for (int i = 0; i < 6; ++i) far += fmt::format("{},{}\n", 5000 + std::sin(i), 5000 + std::cos(3 * i));
  const Json clusters =
      in_order_of(lvzoo.train("far", kGaussianMixture + "--components 4 --covariance diagonal --data " +
                                         lvzoo.write("far.csv", far)),
                  "u");
  CHECK(clusters[0]["size"] == 10'000);
  CHECK(clusters[3]["size"] == 6);

  for (int i = 0; i < 30'000; ++i) rare += i % 3 == 0 ? "p,x\n" : "q,y\n";
  const Json classes = lvzoo.train("rare",
                                   "--model mixture --inference em --emission categorical --components 2 "
                                   "--restarts 4 --smoothing 0 --data " +
                                       lvzoo.write("rare.csv", rare));
  REQUIRE(classes["status"] == "ok");
  CHECK(classes["fit"]["free_parameters"] == 1 + 2 * (2 + 1));
}

TEST_CASE("a raced fit is resumed as if it had never stopped, and a validation file does not cut it short") {
  Library lvzoo;
  const std::string flags = kGaussianMixture + "--components 3 --restarts 4" + fixture_table("iris");
  const Json whole = lvzoo.train("whole", flags);
  const Json cut = lvzoo.train("cut", flags + "--epochs 9");
  CHECK(cut["fit"]["converged"] == false);
  CHECK(cut["warnings"][0]["kind"] == "unconverged");
  const Json resumed = lvzoo.resume("cut", "--epochs 5000");
  check_near(resumed["fit"]["log_likelihood"], whole["fit"]["log_likelihood"], 1e-4);
  CHECK(resumed["fit"]["starts"] == 4);
  CHECK(resumed["fit"]["candidates"].size() == 4);

  const Json held = lvzoo.train("held", flags + "--holdout 0.1");
  CHECK(held["best_epoch"] == held["epochs"]);
  int total = 0;
  for (const Json& cluster : held["clusters"]) total += cluster["size"].get<int>();
  CHECK(total == 150);
}

TEST_CASE("a grid over sizes with nothing held out is ranked by BIC") {
  Library lvzoo;
  const std::string flags =
      kGaussianMixture + R"(--restarts 4 --seeds 2 --vary {"components":["2","3","5"]})" + fixture_table("blobs3");
  const Json grid = lvzoo.compare("grid", flags);
  CHECK(grid["criterion"] == "bic");
  const Json& rows = grid["summary"];
  CHECK(rows[0]["varied"]["components"] == "3");
  CHECK(rows[1]["varied"]["components"] == "5");
  CHECK(rows[1]["nll_mean"] < rows[0]["nll_mean"]);
  check_near(rows[1]["difference"], rows[1]["bic"].get<double>() - rows[0]["bic"].get<double>(), 3);
  CHECK(lvzoo.compare("grid", flags)["summary"] == rows);
  CHECK(lvzoo.report("grid")["summary"] == rows);

  const Json tested =
      lvzoo.compare("tested", flags + fmt::format("--test {}/tests/fixtures/tables/blobs3.csv", LVZOO_SOURCE));
  CHECK(tested["summary"][0]["varied"]["components"] == "3");
  CHECK(tested["criterion"] == "nll");
}

TEST_CASE("beside another strategy, EM gets no more starts and no other precision") {
  Library lvzoo;
  const Json runs = lvzoo.compare("both",
                                  "--model mixture --inference em,exact --emission gaussian --components 2 "
                                  "--epochs 3 --seeds 1" +
                                      fixture_table("iris"))["runs"];
  for (const Json& run : runs) CHECK(run["fit"]["starts"] == 1);
  CHECK(runs[0]["fit"]["free_parameters"] == runs[1]["fit"]["free_parameters"]);
  CHECK(Json::parse(lvzoo.read("both/em/seed-0/config.json"))["options"]["precision"] == "float32");

  const std::string flags =
      "--model mixture --emission gaussian --components 2 --epochs 3 --seeds 1" + fixture_table("iris");
  lvzoo.compare("later", flags + "--inference em");
  const Json rows = lvzoo.compare("later", flags + "--inference em,exact")["summary"];
  for (const Json& row : rows) CHECK(row["settings"]["restarts"] == (row["inference"] == "em" ? "32" : "1"));
}

TEST_CASE("EM on text of few symbols finds the regimes, and a long plateau does not stop it") {
  // Two regimes over four letters, which only long runs of letters tell apart.
  std::mt19937 engine(3);
  std::string file;
  for (int line = 0, regime = 0; line < 40; ++line, file += "\n") {
    for (int i = 0; i < 400; ++i) {
      if (engine() % 100 == 0) regime = 1 - regime;
      file += fmt::format("{} ", "aaabbbcdabcccddd"[8 * regime + engine() % 8]);
    }
  }
  Library lvzoo;
  const std::string command =
      "--model hmm --inference em --states 2 --no-eos --seeds 8 --data " + lvzoo.write("a.txt", file);
  const Json runs = lvzoo.compare("runs", command)["runs"];
  // A start that leans towards alternating states finds a poor optimum, near the unigram's perplexity of 4.
  for (const Json& run : runs) {
    CHECK(run["stopped"] == "converged");
    CHECK(run["valid"]["perplexity"] < 3.8);
  }
  const Json plain = lvzoo.compare("plain", command + " --restarts 1 --acceleration none")["runs"];
  const auto is_good = [](const Json& run) { return run["valid"]["perplexity"] < 3.8; };
  CHECK(std::ranges::any_of(plain, [&](const Json& run) { return is_good(run) && run["best_epoch"] > 40; }));
  CHECK(std::ranges::count_if(lvzoo.compare("single", command + " --restarts 1")["runs"], is_good) >=
        std::ranges::count_if(plain, is_good));
}

TEST_CASE("the terminal tells clusters apart, and the passes do not scroll by") {
  const Shell shell;
  const Outcome stamps =
      shell.run("lvzoo train --out a " + kGaussianMixture + "--components 2" + fixture_table("stamps_far"));
  CHECK_THAT(stamps.out,
             ContainsSubstring("1700000006") && ContainsSubstring("1702592001") && ContainsSubstring("60.2"));
  CHECK_THAT(shell.read("a/report.html"), ContainsSubstring("1702592001") && ContainsSubstring("BIC"));
  const Outcome slow = shell.run("lvzoo train --out b --restarts 1 --acceleration none " + kGaussianMixture +
                                 "--components 2" + fixture_table("overlap"));
  CHECK(std::ranges::count(shell.read("b/metrics.jsonl"), '\n') > 300);
  CHECK(std::ranges::count(slow.err, '\n') < 30);
}

TEST_CASE("help gives the defaults that apply, and a run says what it uses") {
  const Shell shell;
  const std::string help = shell.run("lvzoo train --model bernoulli-vae --help").out;
  CHECK_THAT(help, ContainsSubstring("learning rate [0.001]"));
  const Outcome run = shell.run(
      "lvzoo train --model bernoulli-vae --latent 3 --hidden 4 --inference gumbel --data digits --epochs 1 --out a");
  CHECK_THAT(run.err, ContainsSubstring("lr 0.001") && ContainsSubstring("at most 1 epoch"));
}
