// Grids, names, --audit-along, and the reports of unfinished comparisons.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/support/library.h"
#include "tests/support/program.h"

using namespace lvzoo;
using namespace lvzoo::testing;
using Catch::Matchers::ContainsSubstring;
namespace fs = std::filesystem;

namespace {

const std::string kBriefly = "--model sbn --layers 3 --data bars --batch-size 250 --epochs 2 --seeds 2 --lr-grid none ";

Json row_with(const Json& comparison, const std::string& name, const Json& varied) {
  for (const Json& row : comparison["summary"]) {
    if (row["name"] == name && row["varied"] == varied) return row;
  }
  FAIL("no row " << name << " " << varied);
  return {};
}

}  // namespace

TEST_CASE("a grid crosses options with the entries that take them, and each run is the one that train makes") {
  Library lvzoo;
  const Json found = lvzoo.compare(
      "out", kBriefly + R"(--inference exact,nvil,rws:name=Ours --vary {"samples":["1","3"],"layers":["2","2,2"]})");
  CHECK(found["summary"].size() == 2 + 4 + 2);
  CHECK(found["groups"].size() == 1);
  CHECK_THAT(lvzoo.notes(), ContainsSubstring("Ours layers=2 samples=1 is left out"));
  CHECK(row_with(found, "exact", {{"layers", "2,2"}})["train_samples"].is_null());
  const auto alone = [&](const std::string& seed) {
    return lvzoo
        .train(seed,
               "--model sbn --layers 2,2 --data bars --batch-size 250 --epochs 2 --inference rws --samples 3 --seed " +
                   seed)["test"]["nll"]
        .get<double>();
  };
  CHECK(std::abs(row_with(found, "Ours", {{"layers", "2,2"}, {"samples", "3"}})["nll_mean"].get<double>() -
                 (alone("0") + alone("1")) / 2) < 1e-12);
  CHECK(fs::exists(lvzoo / "out/figures/valid-nll-over-samples.svg"));
  CHECK_FALSE(fs::exists(lvzoo / "out/figures/valid-nll-over-layers.svg"));
  CHECK(split(lvzoo.read("out/runs.csv"), '\n').size() == 1 + 16 + 1);

  lvzoo.compare("out", kBriefly + R"(--inference rws:name=Renamed --vary {"samples":["3","4"],"layers":["2"]})");
  CHECK_THAT(lvzoo.notes(), ContainsSubstring("2 runs to do and 2 kept"));
}

TEST_CASE("verdicts stay among rows that were scored on the same data") {
  Library lvzoo;
  const Json found = lvzoo.compare(
      "out",
      R"(--model mixture --inference em --epochs 2 --seeds 2 --vary {"data":["digits","bars"],"components":["1","6"]})");
  REQUIRE(found["groups"].size() == 2);
  for (const char* data : {"digits", "bars"}) {
    const Json best = row_with(found, "em", {{"components", "6"}, {"data", data}});
    const Json other = row_with(found, "em", {{"components", "1"}, {"data", data}});
    CHECK(best["verdict"] == "best");
    CHECK(std::abs(other["difference"].get<double>() - other["nll_mean"].get<double>() +
                   best["nll_mean"].get<double>()) < 1e-9);
  }
  CHECK_THAT(split(lvzoo.read("out/results.md"), '\n').front(),
             ContainsSubstring("| digits") && ContainsSubstring("| bars"));
  CHECK(lvzoo.report("out") == found);

  // A smaller vocabulary makes the same sentences easier to predict, and another model does not.
  const std::string text = "--inference em --data sentences --epochs 1 --seeds 1 ";
  CHECK(lvzoo.compare("words", text + R"(--model hmm --vary {"vocab-size":["10","20"]})")["groups"].size() == 2);
  CHECK(lvzoo.compare("models", text + R"(--vary {"model":["hmm","mixture"],"states":["2","3"]})")["summary"]
            .back()["group"] == 0);
}

TEST_CASE("more lags leave more steps unscored, so they are not ranked against fewer") {
  Library lvzoo;
  const Json found =
      lvzoo.compare("out", "--model hmm --inference em --seeds 1 --restarts 1 --columns flow --data " LVZOO_SOURCE
                           "/tests/fixtures/tables/nile.csv"
                           R"( --vary {"lags":["0","3"],"states":["1","2"]})");
  CHECK(found["groups"].size() == 2);
  const auto group_of = [&](const char* lags, const char* states) {
    return row_with(found, "em", {{"lags", lags}, {"states", states}})["group"];
  };
  CHECK(group_of("0", "1") == group_of("0", "2"));
  CHECK(group_of("0", "1") != group_of("3", "1"));
}

TEST_CASE("a continued grid refuses data that has changed under the same name") {
  Library lvzoo;
  const auto compare_with = [&](const std::string& rows) {
    const std::string file = lvzoo.write("a.txt", rows);
    return lvzoo.compare(
        "out", R"(--model mixture --inference em --epochs 1 --seeds 1 --vary {"data":["bars",")" + file + "\"]}");
  };
  compare_with("0 1\n1 1\n");
  CHECK_THROWS_WITH(compare_with("0 1\n0 0\n"), ContainsSubstring("other data"));
}

TEST_CASE("a bad grid is refused before anything is written") {
  const auto [flags, message] = GENERATE(
      table<std::string, std::string>({{R"(--vary {"sampels":["2"]})", "did you mean 'samples'"},
                                       {R"(--vary {"samples":["2","x"]})", "not 'x'"},
                                       {R"(--vary {"lr":["0.1","1e-1"]})", "twice"},
                                       {R"(--vary {"seed":["1","2"]})", "--seeds"},
                                       {R"(--vary {"lr":[]})", "give the values"},
                                       {R"(--vary {"lr":["0.1"]} --lr-grid 0.1)", "only one"},
                                       {R"(--vary {"data":["bars","digits"],"test":["bars"]})", "one file for each"},
                                       {"--inference rws:name=A,nvil:name=A", "two entries have the name 'A'"},
                                       {"--audit-along exact", "no other entry"}}));
  Library lvzoo;
  CHECK_THROWS_WITH(lvzoo.compare("out", kBriefly + "--inference exact,rws " + flags), ContainsSubstring(message));
  CHECK_FALSE(fs::exists(lvzoo / "out"));
}

TEST_CASE("--vary reads the same from flags and from a configuration file") {
  const Shell shell;
  shell.write("grid.toml", "vary.layers = [[2], [2, 2]]\nvary.batch_size = [100, 200]\n");
  const std::string command =
      "lvzoo compare --model sbn --data bars --inference exact --epochs 0 --seeds 1 --jobs 1 --json --out out ";
  const Outcome from_flags = shell.run(command + "--vary layers 2 2,2 --vary batch-size 100 200");
  CHECK_THAT(from_flags.err, ContainsSubstring("4 runs to do and 0 kept, 1 at a time"));
  CHECK_THAT(shell.run(command + "--config grid.toml").err, ContainsSubstring("0 runs to do and 4 kept"));
}

TEST_CASE("--audit-along measures every entry at one entry's parameters") {
  Library lvzoo;
  const Json found = lvzoo.compare(
      "out", kBriefly + "--inference rloo:name=Ours,reinforce:baseline=none,exact --samples 2 --audit-along Ours");
  const std::vector<Json> rows = lvzoo.metrics("out/rloo/seed-1");
  CHECK(rows.back()["along"][1]["inference"] == "reinforce:baseline=none:samples=2");
  std::map<std::string, double> variances;
  for (const Json& row : found["summary"]) variances[row["name"]] = row.value("guide_variance_along", 0.0);
  CHECK(variances["Ours"] > 0);
  CHECK(variances["reinforce:baseline=none"] > 10 * variances["Ours"]);
  CHECK_THAT(lvzoo.read("out/curves.csv"),
             ContainsSubstring("\nexact,exact,Ours,1,0,2,") &&
                 ContainsSubstring(",guide_variance_along," + rows.back()["along"][1]["guide_variance"].dump() + "\n"));
  CHECK_THAT(lvzoo.read("out/figures/guide-variance-along-by-epoch.svg"),
             ContainsSubstring(">Ours<") && ContainsSubstring(">reinforce:baseline=none<"));
}

TEST_CASE("an interrupted comparison has a report of what is finished, and report writes it again") {
  Library lvzoo;
  const std::string flags =
      "--model sbn --layers 3 --data bars --steps 4 --seeds 2 --lr 0.01 --jobs 1 --inference rws,nvil";
  lvzoo.pause_after(3 * 4 + 1);
  CHECK_THROWS_AS(lvzoo.compare("out", flags), Paused);
  CHECK_THAT(lvzoo.read("out/report.html"), ContainsSubstring("not finished"));
  CHECK_FALSE(fs::exists(lvzoo / "out/results.json"));

  const Json partial = lvzoo.report("out", "--reference nvil");
  CHECK(partial["runs"].size() == 3);
  CHECK(partial["unfinished_runs"] == 1);
  CHECK(partial["reference"] == "nvil");
  CHECK_THAT(lvzoo.read("out/results.md"), ContainsSubstring("Unfinished: 1 run"));
  CHECK(fs::exists(lvzoo / "out/figures/train-objective-by-step.svg"));
  const Json whole = lvzoo.compare("out", flags);
  CHECK(whole["unfinished_runs"] == 0);
  CHECK(lvzoo.report("out") == whole);
}

TEST_CASE("audit finds the relaxations biased on both benchmark models, and no other baseline") {
  const std::string model = GENERATE("bernoulli-vae --latent 5", "categorical-vae --variables 2 --classes 4");
  Library lvzoo;
  lvzoo.train("run", "--model " + model + " --hidden 12 --inference rloo --data digits --epochs 10 --lr 0.01");
  const std::string entries =
      std::string("straight-through,gumbel-rao,rebar,relax,double-cv") + (model.starts_with("b") ? ",arm" : "");
  const Json audit = lvzoo.audit("run", "--data digits --repeats 500 --warm-up 100 --inference " + entries);
  for (const Json& row : audit["estimators"]) {
    CAPTURE(model, row["inference"]);
    CHECK(row["guide"]["biased"] == (row["inference"] == "straight-through" || row["inference"] == "gumbel-rao"));
    CHECK(row["model"]["biased"] == false);
  }
}

TEST_CASE("a grid of models with different scoring defaults continues, but not under other scoring") {
  const Shell shell;
  const std::string command =
      "lvzoo compare --vary model gaussian-bow crnnlm --inference reparam --latent 3 --hidden 4 --epochs 1 --out out "
      "--data " +
      shell.write("a.txt", "a b\nb a\n");
  CHECK(shell.run(command + " --seeds 1").status == 0);
  CHECK(shell.run(command + " --seeds 2").status == 0);
  CHECK_THAT(shell.run(command + " --seeds 2 --eval-samples 3").err,
             ContainsSubstring("--eval-samples (for gaussian-bow) 1000"));
}
