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
  const Json results = lvzoo.compare(
      "out", kSmall + "--inference exact,em:m-steps=1 --lr-grid none --seeds 2 --epochs 2 --precision float64");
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

TEST_CASE("more runs than could ever be planned are refused at once") {
  Library lvzoo;
  for (const std::string seeds :
       {"--inference rws --seeds 100000000", "--inference rws --seeds auto --max-seeds 100000000"})
    CHECK_THROWS_WITH(lvzoo.compare("out", kSmall + seeds), ContainsSubstring("at most 100000"));
}

TEST_CASE("strategies added later keep the comparison's budget, and must share its model and test data") {
  Library lvzoo;
  const std::string flags = "--model mixture --components 2 --seeds 1 --data " + lvzoo.write("a.txt", "a b\nb c\n") +
                            " --test " + lvzoo.write("test.txt", "a c\n");
  lvzoo.compare("out", flags + " --inference exact --epochs 7");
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

TEST_CASE("a grid keeps the rate that is best on validation data") {
  Library lvzoo;
  const Json results = lvzoo.compare("out", kSmall + "--inference rws --seeds 1 --epochs 3 --lr-grid 1e-6,0.05");
  CHECK(results["runs"].size() == 2);
  CHECK(results["summary"][0]["lr"] == 0.05);
}

TEST_CASE("a grid tunes the guide's rate too, and runs closed-form EM once") {
  Library lvzoo;
  const std::string flags =
      "--model mixture --components 2 --data bars --batch-size 500 --epochs 1 --seeds 1 --inference em,rws --lr-grid "
      "0.01,0.1";
  const Json results = lvzoo.compare("out", flags);
  CHECK(results["runs"].size() == 3);
  const auto guide_rate = [&](const std::string& run) {
    return Json::parse(lvzoo.read(run + "/config.json"))["options"]["guide-lr"];
  };
  CHECK(guide_rate("out/rws/lr-0.01-seed-0") == "0.001");
  CHECK(guide_rate("out/rws/lr-0.1-seed-0") == "0.01");
  CHECK_FALSE(by_name(results["summary"])["em"]["settings"].contains("lr"));
  lvzoo.compare("fixed", flags + " --guide-lr 0.02");
  CHECK(guide_rate("fixed/rws/lr-0.1-seed-0") == "0.02");
}

TEST_CASE("rows show their samples, and a setting that a default changed") {
  Library lvzoo;
  lvzoo.known.add(StrategySpec{.name = "leaky", .make = from_options<LeakyBaseline>});
  const Json bits = by_name(lvzoo.compare(
      "bits",
      kSmall + "--epochs 2 --seeds 1 --lr-grid none --inference exact,enumerate,vimco,nvil,gibbs,leaky")["summary"]);
  for (const auto& [entry, samples] : std::map<std::string, Json>{
           {"exact", nullptr}, {"enumerate", nullptr}, {"vimco", 5}, {"nvil", 1}, {"gibbs", 2}, {"leaky", 4}}) {
    CAPTURE(entry);
    CHECK(bits[entry]["train_samples"] == samples);
    CHECK(bits[entry]["settings"].empty());
    CHECK(bits[entry]["unconverged"] == 1);
  }
  const Json text = by_name(lvzoo.compare(
      "text",
      "--model crnnlm --latent 3 --embedding 4 --hidden 4 --epochs 1 --seeds 1 --inference reparam,flow --data " +
          lvzoo.write("a.txt", "a b\nb\n"))["summary"]);
  CHECK(text["reparam"]["settings"]["free-bits"] == "0.25");
  CHECK(text["flow"]["settings"]["free-bits"] == "0");
}

TEST_CASE("a comparison of guides on a frozen model labels its differences as the ELBO's") {
  Library lvzoo;
  lvzoo.train("start", kSmall + "--inference exact --epochs 5");
  const Json results =
      lvzoo.compare("out", "--init start --freeze model --data bars --epochs 1 --seeds 2 --inference nvil,enumerate");
  const Json& rows = results["summary"];
  CHECK(results["criterion"] == "negative_elbo");
  CHECK_THAT(rows[1]["difference"].get<double>(),
             WithinAbs(rows[0]["elbo_mean"].get<double>() - rows[1]["elbo_mean"].get<double>(), 1e-9));
  CHECK_THAT(lvzoo.read("out/results.md"), ContainsSubstring("ELBO difference"));
}

TEST_CASE("--seeds auto adds seeds where they are needed, and --reference moves the verdicts") {
  Library lvzoo;
  const std::string flags =
      kSmall + "--epochs 8 --lr 0.1 --inference exact,rws,nvil:lr=1e-6 --seeds auto --max-seeds 8 --margin 0.001";
  const Json results = lvzoo.compare("out", flags);
  const Json rows = by_name(results["summary"]);
  CHECK(rows["nvil:lr=1e-6"]["verdict"] == "worse");
  CHECK(rows["nvil:lr=1e-6"]["seeds"] < 8);
  CHECK(results["summary"][1]["seeds"] == 8);
  CHECK(lvzoo.compare("out", flags)["summary"] == results["summary"]);

  const Json moved = by_name(lvzoo.compare("out", flags + " --reference nvil:lr=1e-6")["summary"]);
  CHECK(moved["exact"]["verdict"] == "better");
  CHECK(moved["nvil:lr=1e-6"]["verdict"].is_null());
  CHECK_THROWS_WITH(lvzoo.compare("out", flags + " --reference rwz"), ContainsSubstring("did you mean 'rws'"));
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
