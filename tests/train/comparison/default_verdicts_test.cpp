// What `compare` does with no flags for its rates, its budget or its scores.
#include <lvzoo/train/store/tensors.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <fmt/format.h>

#include <random>
#include <regex>

#include "tests/support/library.h"

using namespace lvzoo;
using namespace lvzoo::testing;
using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::WithinAbs;

namespace {

const std::string kEightEpochs = "--model sbn --layers 3 --data bars --batch-size 250 --epochs 8 ";

Json row_of(const Json& comparison, const std::string& entry) {
  return *std::ranges::find(comparison["summary"], entry,
                            [](const Json& row) { return row["inference"].get<std::string>(); });
}

// Two regimes, 3 deviations apart, that last about 20 rows.
std::string measurements(int rows, double unit) {
  std::mt19937 engine(1);
  std::normal_distribution<double> noise;
  std::string file = "x,y\n";
  for (int row = 0, regime = 0; row < rows; ++row) {
    if (engine() % 20 == 0) regime = 1 - regime;
    const double x = 3 * regime + noise(engine);
    file += fmt::format("{},{}\n", unit * x, unit * (noise(engine) - 3 * regime));
  }
  return file;
}

Tensor nll_parts(const std::filesystem::path& run) {
  return read_tensors(run / "scores.safetensors").tensors.at("nll");
}

}  // namespace

TEST_CASE("rates are searched for by default, once, and the table says how they were chosen") {
  Library lvzoo;
  const std::string flags = kEightEpochs + "--inference rws,nvil --seeds 2";
  const Json tuned = lvzoo.compare("tuned", flags);
  const Json usual = lvzoo.compare("usual", flags + " --lr-grid none");
  for (const char* entry : {"rws", "nvil"}) {
    CHECK(row_of(tuned, entry)["rate_choice"] == "search");
    CHECK(row_of(tuned, entry)["nll_mean"].get<double>() < row_of(usual, entry)["nll_mean"].get<double>() - 0.3);
  }
  CHECK_THAT(lvzoo.read("tuned/results.md"), ContainsSubstring("with tuned rates, at this budget"));
  CHECK(lvzoo.compare("tuned", flags)["summary"] == tuned["summary"]);

  // A lost record of the search costs no run.
  lvzoo.write("tuned/rws/tuning.json", "{");
  const Json again = row_of(lvzoo.compare("tuned", flags), "rws");
  CHECK(again["nll_mean"] == row_of(tuned, "rws")["nll_mean"]);
  CHECK(again["rate_choice"] == "search");
  std::filesystem::remove(lvzoo / "tuned/rws/tuning.json");

  const Json fixed = lvzoo.compare("tuned", flags + " --lr 0.02 --force");
  CHECK(row_of(fixed, "nvil")["rates"] == Json{{{"lr", 0.02}}});
  CHECK_THAT(lvzoo.read("tuned/results.md"), ContainsSubstring("with fixed rates") && ContainsSubstring("0.02"));
  CHECK_FALSE(std::filesystem::exists(lvzoo / "tuned/nvil/tuning.json"));
}

TEST_CASE("the search for rates never sees the test data") {
  Library lvzoo;
  const auto tried = [&](const std::string& test) {
    lvzoo.compare("out", "--model sbn --layers 2 --inference rws --epochs 8 --seeds 1 --force --data " +
                             lvzoo.write("a.csv", "1,0,1\n0,1,0\n1,0,1\n") + " --test " + lvzoo.write("b.csv", test));
    Json trials = Json::parse(lvzoo.read("out/rws/tuning.json"))["trials"];
    for (Json& trial : trials) trial.erase("seconds");
    return trials;
  };
  CHECK(tried("1,0,1\n") == tried("0,0,0\n1,1,1\n"));
}

TEST_CASE("with no budget, entries train until they stop improving") {
  Library lvzoo;
  const Json found = lvzoo.compare("out", "--model sbn --layers 2 --data bars --batch-size 500 --inference exact,rws");
  CHECK(found["runs"].size() == 10);
  for (const Json& run : found["runs"]) CHECK(run["stopped"] == "patience");
  CHECK_THAT(lvzoo.read("out/results.md"), !ContainsSubstring("at this budget"));
  CHECK(found["summary"][1]["data_ci"].is_number());
}

TEST_CASE("if one run has to be annealed, all are, and a poor guide gets the further steps that it needs") {
  Library lvzoo;
  const std::string flags =
      "--model sbn --layers 24 --data digits --batch-size 100 --epochs 4 --seeds 1 --eval-samples 200 --ais-steps 20 ";
  const std::string good = "rws:lr=0.003", poor = "rws:lr=0.1:guide-lr=1e-9";
  REQUIRE(lvzoo.compare("out", flags + "--inference " + good)["summary"][0]["nll_kind"] == "importance");
  const Json runs = lvzoo.compare("out", flags + "--inference " + good + "," + poor)["runs"];
  CHECK(runs[0]["test"]["nll_kind"] == "ais");
  for (const char* key : {"nll_kind", "samples"}) CHECK(runs[0]["test"][key] == runs[1]["test"][key]);
  CHECK(runs[0]["test"]["reliable"] == true);
  CHECK(runs[1]["test"]["ais_steps"] > runs[0]["test"]["ais_steps"]);
}

TEST_CASE("verdicts and their margin do not depend on the units of the data") {
  Library lvzoo;
  const auto in_units = [&](double unit) {
    return lvzoo.compare("out",
                         "--model mixture --emission gaussian --covariance diagonal --inference em "
                         R"(--vary {"components":["1","2","3"]} )"
                         "--holdout 0.5 --force --data " +
                             lvzoo.write("a.csv", measurements(400, unit)));
  };
  const Json small = in_units(1), large = in_units(1e4);
  CHECK(small["margin"] == large["margin"]);
  CHECK(small["summary"][2]["verdict"] == "worse");
  for (size_t row = 0; row < 3; ++row) CHECK(small["summary"][row]["verdict"] == large["summary"][row]["verdict"]);
}

TEST_CASE("folds score every example once, by a model that never saw it") {
  Library lvzoo;
  const std::string model = "--model mixture --emission gaussian --covariance diagonal --inference em --data " +
                            lvzoo.write("a.csv", measurements(91, 1));
  const Json found = lvzoo.compare("out", model + " --vary {\"components\":[\"1\",\"2\"]} --folds 3 --seeds 3");
  REQUIRE(found["summary"].size() == 2);
  CHECK(found["summary"][0]["varied"] == Json{{"components", "2"}});
  CHECK(found["summary"][1]["verdict"] == "worse");
  double total = 0;
  for (const std::string fold : {"1of3", "2of3", "3of3"}) {
    const Json alone = lvzoo.train(fold, fmt::format("{} --components 1 --fold {}", model, fold));
    CHECK(alone["test"]["examples"].get<int>() + alone["fit"]["observations"].get<int>() == 91);
    total += nll_parts(lvzoo / fold).sum().item<double>();
  }
  CHECK_THAT(found["summary"][1]["nll_mean"].get<double>(), WithinAbs(total / 91, 1e-5));
  lvzoo.train("single", model + " --components 1 --fold 1of91");
  CHECK(nll_parts(lvzoo / "single").size(0) == 1);
  CHECK_THROWS_WITH(lvzoo.compare("other", model + " --folds 92"), ContainsSubstring("too few"));
  CHECK_THROWS_WITH(lvzoo.compare("other", model + " --folds 2 --test a.csv"), ContainsSubstring("leave out --test"));
}

TEST_CASE("a single series is scored in blocks that add up to it, and cut into stretches for folds") {
  Library lvzoo;
  const std::string model = "--model hmm --emission gaussian --covariance diagonal --inference em --data " +
                            lvzoo.write("a.csv", measurements(400, 1));
  const Json run = lvzoo.train("run", model + " --states 2");
  CHECK(nll_parts(lvzoo / "run").size(0) == 20);
  CHECK_THAT(nll_parts(lvzoo / "run").mean().item<double>(), WithinAbs(run["train"]["nll"].get<double>(), 0.01));
  const Json found = lvzoo.compare("out", model + " --vary {\"states\":[\"1\",\"2\"]} --folds 4 --seeds 3");
  CHECK(lvzoo.train("middle", model + " --states 2 --fold 2of4 --holdout 0.1")["valid"]["tokens"] == 30);
  CHECK(found["summary"][1]["data_ci"] > 0);
  CHECK(found["summary"][1]["verdict"] == "worse");
}

TEST_CASE("the TeX table is fit for a paper, and an entry looks the same whatever its rank") {
  Library lvzoo;
  const auto look_of_rws = [&](const std::string& entries) {
    lvzoo.compare("out", kEightEpochs + "--seeds 3 --force --lr 0.03 --inference " + entries);
    const std::string page = lvzoo.read("out/report.html");
    const size_t end = page.find("rws</td>"), begin = page.rfind("<td", end);
    return std::regex_replace(page.substr(begin, end - begin), std::regex(R"(clip\d+)"), "");
  };
  CHECK(look_of_rws("rws,nvil:lr=1e-6") == look_of_rws("exact:lr=0.2,rws"));
  const std::string tex = lvzoo.read("out/results.tex"), caption = tex.substr(tex.find("\\caption"));
  CHECK(std::ranges::count(tex, '&') == 3 * 5);
  const std::regex end_of_sentence(R"(\.[ }])");
  CHECK(std::distance(std::sregex_iterator(caption.begin(), caption.end(), end_of_sentence), {}) == 2);
  CHECK_THAT(caption, !ContainsSubstring("-{}-") && ContainsSubstring("at this budget"));
}
