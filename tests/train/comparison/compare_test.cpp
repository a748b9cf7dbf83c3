#include <lvzoo/train/comparison/summary.h>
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

const std::string kSmall = "--model sbn --layers 3 --data bars --batch-size 250 ";

// A faulty estimator: each sample's baseline includes the sample itself, which shrinks the gradient by 1/4.
struct LeakyBaseline : Strategy {
  explicit LeakyBaseline(const Options& /*options*/) {}
  Objective objective(const Step& step) override {
    const Scored drawn = draw_and_score(step, 4);
    const Tensor signal = drawn.log_weight.detach();
    return drawn.with_elbo(drawn.log_p + (signal - signal.mean(0)) * drawn.log_q);
  }
};

Json by_name(const Json& rows) {
  Json named;
  for (const Json& row : rows) named[row["inference"].get<std::string>()] = row;
  return named;
}

}  // namespace

TEST_CASE("for each seed, every strategy starts from the same weights") {
  Library lvzoo;
  lvzoo.compare("out", kSmall + "--inference exact,nvil --seeds 2 --epochs 0");
  const auto weight = [&](const std::string& run) {
    return read_tensors(lvzoo / ("out/" + run + "/model.safetensors")).tensors.at("model.layer0.weight");
  };
  CHECK(weight("exact/seed-1").equal(weight("nvil/seed-1")));
  CHECK_FALSE(weight("exact/seed-0").equal(weight("exact/seed-1")));
}

TEST_CASE("strategies with the same gradient get the same result, as do compare and train") {
  Library lvzoo;
  const Json results =
      lvzoo.compare("out", kSmall + "--inference exact,em:m-steps=1 --seeds 2 --epochs 2 --precision float64");
  CHECK_THAT(results["summary"][1]["difference"].get<double>(), WithinAbs(0, 1e-9));
  CHECK(lvzoo.train("alone", kSmall + "--inference exact --seed 1 --epochs 2 --precision float64")["test"] ==
        results["runs"][1]["test"]);
  for (const std::string file : {"results.json", "results.csv", "results.md", "results.tex", "report.html"}) {
    CHECK_THAT(lvzoo.read("out/" + file), ContainsSubstring("em:m-steps=1"));
  }
}

TEST_CASE("a diverged run is shown as failed and stops no other") {
  Library lvzoo;
  const Json summary = lvzoo.compare("out",
                                     "--model vae --latent 3 --hidden 4 --data bars --epochs 1 --eval-samples 3 "
                                     "--seeds 1 --inference reparam:lr=1e6,iwae")["summary"];
  CHECK(summary[0]["inference"] == "iwae");
  CHECK(summary[0]["nll_mean"].is_number());
  CHECK(summary[0]["nll_ci95"].is_null());
  CHECK(summary[1]["failed"] == 1);
  CHECK(summary[1]["nll_mean"].is_null());
}

TEST_CASE("run again, a comparison does only what is missing and refuses other settings") {
  Library lvzoo;
  const std::string flags = kSmall + "--epochs 2 --inference rws";
  const Json first = lvzoo.compare("out", flags + " --seeds 1");
  const Json second = lvzoo.compare("out", flags + ",nvil --seeds 2");
  CHECK(second["runs"][0] == first["runs"][0]);
  CHECK_THAT(lvzoo.notes(), ContainsSubstring("3 runs to do and 1 kept"));
  CHECK_THROWS_WITH(lvzoo.compare("out", flags + " --lr 0.5"),
                    ContainsSubstring("--lr") && ContainsSubstring("--force"));
}

TEST_CASE("strategies added later keep the comparison's budget, and must share its model and test data") {
  Library lvzoo;
  const std::string flags = "--model mixture --components 2 --seeds 1 --data " + lvzoo.write("a.txt", "a b\nb c\n") +
                            " --test " + lvzoo.write("test.txt", "a c\n");
  lvzoo.compare("out", flags + " --inference exact");
  const Json added = lvzoo.compare("out", flags + " --inference exact,em:tolerance=0");
  CHECK(added["runs"][1]["epochs"] == added["runs"][0]["epochs"]);
  CHECK_THROWS_WITH(lvzoo.compare("out", flags + " --inference rws --components 3"),
                    ContainsSubstring("--components 2"));
  lvzoo.write("test.txt", "b b\n");
  CHECK_THROWS_WITH(lvzoo.compare("out", flags + " --inference exact"), ContainsSubstring("other data"));
}

TEST_CASE("on a frozen model, --lr is the guide's rate and the remedies for collapse are off") {
  CHECK(resolve(registry(), "mixture", "rws", {{"freeze", "model"}, {"lr", "0.5"}}).guide_learning_rate() == 0.5);
  const Options options = resolve(registry(), "crnnlm", "reparam", {{"freeze", "model"}}).options;
  for (const char* name : {"dropout", "word-dropout", "free-bits"}) CHECK(options.real(name) == 0);
}

TEST_CASE("rates and ranks are chosen on validation data, and differences are paired") {
  const auto candidate = [](const std::string& entry, double valid, const std::vector<double>& tests) {
    Candidate made{resolve(registry(), "sbn", entry, {})};
    for (const double test : tests) made.results.push_back({.valid = Score{.nll = valid}, .test = Score{.nll = test}});
    return made;
  };
  const auto summary =
      summarize(ranked({{candidate("nvil", 3, {10, 19, 32})},
                        {candidate("rws:lr=0.1", 2.5, {1, 1, 1}), candidate("rws:lr=0.2", 2, {10, 20, 30})},
                        {candidate("vimco", 4, {11, 21.1, 30.9})}}));
  CHECK(summary[0].lr == 0.2);
  CHECK_THAT(summary[0].nll_ci95, WithinAbs(4.3027 * 10 / std::sqrt(3), 1e-3));
  CHECK(summary[1].tied_with_best == true);
  CHECK(summary[2].tied_with_best == false);

  Library lvzoo;
  const Json results = lvzoo.compare("out", kSmall + "--inference rws --seeds 1 --epochs 3 --lr-grid 1e-6,0.05");
  CHECK(results["runs"].size() == 2);
  CHECK(results["summary"][0]["lr"] == 0.05);
}

TEST_CASE("the audit clears sound estimators and catches a planted fault") {
  Library lvzoo;
  lvzoo.known.add(StrategySpec{.name = "leaky", .make = from_options<LeakyBaseline>});
  lvzoo.train("run", "--model sbn --layers 4 --data bars --inference rws --epochs 3");
  const Json found = by_name(
      lvzoo.audit("run",
                  "--data bars --repeats 600 --warm-up 100 --inference "
                  "leaky,rloo,nvil,vimco,disarm,enumerate,gumbel-st,reinforce:baseline=none,wake-sleep")["estimators"]);
  for (const char* sound : {"rloo", "nvil", "vimco", "disarm", "enumerate", "reinforce:baseline=none"}) {
    CAPTURE(sound);
    CHECK(found[sound]["model"]["biased"] == false);
    CHECK(found[sound]["guide"]["biased"] == false);
  }
  CHECK(found["leaky"]["guide"]["biased"] == true);
  CHECK(found["leaky"]["model"]["biased"] == false);
  CHECK_THAT(found["leaky"]["guide"]["relative_bias"].get<double>(), WithinAbs(0.25, 0.05));
  CHECK(found["gumbel-st"]["guide"]["biased"] == true);
  CHECK(found["vimco"]["target"] == "5-sample bound");
  CHECK_FALSE(found["wake-sleep"]["guide"].contains("biased"));
  CHECK(found["nvil"]["guide"]["variance"] < found["reinforce:baseline=none"]["guide"]["variance"]);
}

TEST_CASE("the audit serves other kinds of latent, and fits a guide where the run has none") {
  const auto [model, entry] = GENERATE(table<std::string, std::string>(
      {{"mixture --components 3", "vimco"}, {"hmm --states 3", "rloo"}, {"gaussian-bow --latent 2", "dreg"}}));
  CAPTURE(model);
  Library lvzoo;
  lvzoo.train("run",
              "--data sentences --inference exact --epochs 1 --batch-size 200 --guide-embedding 4 --model " + model);
  const Json found = lvzoo.audit(
      "run", "--data sentences --repeats 200 --examples 4 --refit-steps 5 --inference " + entry)["estimators"][0];
  CHECK(found["model"]["biased"] == false);
  CHECK(found["guide"]["biased"] == false);
  CHECK(found["model"]["cosine"].get<double>() > 0.95);
  CHECK_THAT(lvzoo.notes(), ContainsSubstring("fitting one"));
}
