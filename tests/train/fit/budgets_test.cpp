// --steps, --log-every and --audit-with.
#include <lvzoo/train/store/tensors.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "tests/support/library.h"

using namespace lvzoo;
using namespace lvzoo::testing;

namespace {

// Digits in batches of 200 are six steps to an epoch.
const std::string kSixSteps = "--model sbn --layers 3 --data digits --batch-size 200 --inference nvil ";

std::vector<Json> untimed_metrics(const Library& lvzoo, const std::string& run) {
  std::vector<Json> rows = lvzoo.metrics(run);
  for (Json& row : rows) row.erase("seconds");
  return rows;
}

}  // namespace

TEST_CASE("steps are a budget, and rows come at their cadence and at the end") {
  Library lvzoo;
  const Json result = lvzoo.train("run", kSixSteps + "--steps 14 --log-every 4 --audit");
  CHECK(result["steps"] == 14);
  CHECK(result["epochs"] == 3);
  CHECK(result["stopped"] == "steps");
  std::vector<std::pair<int, int>> places;
  for (const Json& row : lvzoo.metrics("run")) {
    places.emplace_back(row["epoch"], row["step"]);
    CHECK(row["guide_variance"] > 0);
    CHECK(row["valid_nll"] > 0);
  }
  CHECK(places == std::vector<std::pair<int, int>>{{1, 4}, {2, 8}, {2, 12}, {3, 14}});

  // Two rows of three steps each average to the row of their epoch.
  lvzoo.train("halves", kSixSteps + "--steps 6 --log-every 3");
  lvzoo.train("whole", kSixSteps + "--epochs 1");
  const std::vector<Json> halves = lvzoo.metrics("halves");
  CHECK(std::abs((halves[0]["train_objective"].get<double>() + halves[1]["train_objective"].get<double>()) / 2 -
                 lvzoo.metrics("whole")[0]["train_objective"].get<double>()) < 1e-9);
  CHECK(lvzoo.read("halves/model.safetensors") == lvzoo.read("whole/model.safetensors"));
}

TEST_CASE("a run that pauses or ends at any step goes on to the bits and the rows of an unbroken one") {
  const std::string flags = kSixSteps + GENERATE("--log-every 4 --audit-with rebar,rloo", "--restarts 1");
  const int64_t stop = GENERATE(4, 6, 9, 12, 14);
  CAPTURE(flags, stop);
  Library lvzoo;
  lvzoo.train("unbroken", flags + " --steps 14");
  lvzoo.train("raised", flags + " --steps " + std::to_string(stop));
  lvzoo.resume("raised", "--steps 14");
  lvzoo.pause_after(stop);
  CHECK_THROWS_AS(lvzoo.train("paused", flags + " --steps 14"), Paused);
  lvzoo.resume("paused");
  for (const std::string run : {"raised", "paused"}) {
    CHECK(lvzoo.read(run + "/model.safetensors") == lvzoo.read("unbroken/model.safetensors"));
    CHECK(untimed_metrics(lvzoo, run) == untimed_metrics(lvzoo, "unbroken"));
  }
}

TEST_CASE("the last row of a budget in steps is rebuilt too") {
  Library lvzoo;
  lvzoo.train("run", kSixSteps + "--steps 9");
  const std::vector<Json> rows = lvzoo.metrics("run");
  lvzoo.write("run/metrics.jsonl", "{");
  lvzoo.resume("run");
  CHECK(lvzoo.metrics("run") == rows);
}

TEST_CASE("strategies audited along a run learn their baselines there, and leave the run as it was") {
  Library lvzoo;
  lvzoo.train("plain", kSixSteps + "--steps 30 --audit");
  lvzoo.train("run", kSixSteps + "--steps 30 --audit-with reinforce,reinforce:baseline=none,exact");
  CHECK(lvzoo.read("run/model.safetensors") == lvzoo.read("plain/model.safetensors"));
  const Json along = lvzoo.metrics("run").back()["along"];
  CHECK(along[0]["guide_variance"] == lvzoo.metrics("plain").back()["guide_variance"]);
  CHECK(along[1]["guide_variance"].get<double>() < along[2]["guide_variance"].get<double>() / 5);
  CHECK(along[3]["model_variance"] < 1e-9);
  CHECK(
      read_tensors(lvzoo / "run/checkpoint.safetensors").tensors.at("audited0.strategy.baseline.value").item<double>() <
      -20);
}
