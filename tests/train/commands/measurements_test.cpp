// Gaussian, count and class data through the commands, against brute force and published fits.
#include <lvzoo/train/commands/commands.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <fmt/ranges.h>

#include <numbers>

#include "tests/support/library.h"

using namespace lvzoo;
using namespace lvzoo::testing;
using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::EndsWith;
using Catch::Matchers::StartsWith;
using Catch::Matchers::WithinAbs;

namespace {

using Reading = std::array<double, 3>;

double number(const Json& value) { return value.get<double>(); }

// The density of the values that are present, from the matching block of the covariance.
double gaussian_density(const Json& tables, size_t k, const Reading& x) {
  std::vector<double> residual, block;
  for (size_t i = 0; i < x.size(); ++i) {
    if (std::isnan(x[i])) continue;
    residual.push_back(x[i] - number(tables["means"][k][i]));
    for (size_t j = 0; j < x.size(); ++j) {
      if (!std::isnan(x[j])) block.push_back(tables["covariances"][k][i][j]);
    }
  }
  if (residual.empty()) return 1;
  const Tensor r = torch::tensor(residual, torch::kDouble);
  const Tensor covariance = torch::tensor(block, torch::kDouble).view({r.size(0), -1});
  return ((-r.dot(covariance.inverse().mv(r)) / 2).exp() / (2 * std::numbers::pi * covariance).det().sqrt())
      .item<double>();
}

double density(const Json& tables, size_t k, const Reading& x) {
  if (tables.contains("means")) return gaussian_density(tables, k, x);
  double product = 1;
  for (size_t i = 0; i < x.size(); ++i) {
    if (std::isnan(x[i])) continue;
    if (tables.contains("rates")) {
      const double rate = tables["rates"][k][i];
      product *= std::pow(rate, x[i]) * std::exp(-rate) / std::tgamma(x[i] + 1);
    } else if (tables.contains("levels")) {
      product *= number(tables["emission"][k][i][static_cast<size_t>(x[i])]);
    } else {
      product *= x[i] == 1 ? number(tables["emission"][k][i]) : 1 - number(tables["emission"][k][i]);
    }
  }
  return product;
}

Json known_emission(const std::string& kind) {
  const std::map<std::string, const char*> keys{
      {"diagonal",
       R"({"means": [[0, 1, 20], [1, -1, 0]], "covariances": [[[1, 0, 0], [0, 0.5, 0], [0, 0, 400]], [[2, 0, 0], [0, 3, 0], [0, 0, 9]]]})"},
      {"full",
       R"({"means": [[0, 1, 20], [1, -1, 0]], "covariances": [[[1, 0.4, -6], [0.4, 0.5, 2], [-6, 2, 400]], [[2, -1, 1], [-1, 3, 0], [1, 0, 9]]]})"},
      {"poisson", R"({"rates": [[0.5, 2, 7], [3, 0.1, 1]]})"},
      {"bernoulli", R"({"emission": [[0.9, 0.2, 0.5], [0.3, 0.6, 0.1]]})"},
      {"categorical",
       R"({"levels": [["0", "1"], ["0", "1", "2"], ["0", "1"]], "emission": [[[0.9, 0.1, 0], [0.2, 0.3, 0.5], [0.5, 0.5, 0]], [[0.4, 0.6, 0], [0.7, 0.2, 0.1], [0.1, 0.9, 0]]]})"}};
  Json tables = Json::parse(keys.at(kind));
  tables["columns"] = {"a", "b", "c"};
  return tables;
}

// Two groups that lie apart in both columns. The first `labelled` rows name their group.
std::string two_groups(int rows, double unit = 1, int labelled = 0, int gap_every = 0) {
  Random random(3);
  const Tensor noise = random.normal({rows, 2}, torch::kDouble);
  std::string text = "u,v,label\n";
  for (int i = 0; i < rows; ++i) {
    const auto first = noise[i][0].item<double>();
    const int group = i / 5 % 2;
    const std::string u = gap_every > 0 && i % gap_every == 1 ? "NA" : fmt::to_string(6 * group + first);
    text += fmt::format("{},{},{}\n", u, unit * (1000 - 5 * group + first + noise[i][1].item<double>() / 2),
                        i < labelled ? group == 0 ? "low" : "high" : "");
  }
  return text;
}

std::string answers_as(Library& lvzoo, const std::string& data, const std::string& out) {
  Observer silent;
  write_answers(lvzoo.known, lvzoo / "run", {{"data", data}, {"out", lvzoo / out}}, silent, nullptr);
  return lvzoo.read(out);
}

}  // namespace

TEST_CASE("imported emissions score as brute force does, with and without missing values") {
  const std::string kind = GENERATE("diagonal", "full", "poisson", "bernoulli", "categorical");
  const bool with_gaps = GENERATE(false, true);
  CAPTURE(kind, with_gaps);
  std::vector<Reading> steps{{1, 0, 1}, {0, 1, 1}, {1, 1, 0}, {0, 0, 1}, {1, 0, 0}};
  if (kind != "bernoulli") steps[2][1] = 2;
  if (with_gaps) steps[1][0] = steps[2][0] = steps[2][2] = steps[3][0] = steps[3][1] = steps[3][2] = NAN;
  std::string file = "c,a,b\n";  // not in the model's order
  for (const Reading& x : steps) file += fmt::format("{},{},{}\n", x[2], x[0], x[1]);

  Library lvzoo;
  Json tables = known_emission(kind);
  tables.update({{"model", "mixture"}, {"prior", {0.6, 0.4}}});
  lvzoo.import("mixture", tables);
  const std::vector<Json> rows = lvzoo.infer("mixture", file);
  REQUIRE(rows.size() == steps.size());
  for (size_t t = 0; t < steps.size(); ++t) {
    CHECK_THAT(number(rows[t]["log_prob"]),
               WithinAbs(std::log(0.6 * density(tables, 0, steps[t]) + 0.4 * density(tables, 1, steps[t])), 1e-9));
  }

  tables.update({{"model", "hmm"}, {"start", {0.6, 0.4}}, {"transition", {{0.9, 0.1}, {0.3, 0.7}}}});
  lvzoo.import("hmm", tables);
  double total = 0, next_is_one = 0;
  for (size_t path = 0; path < 32; ++path) {
    double joint = tables["start"][path & 1];
    for (size_t t = 0; t < 5; ++t) {
      joint *= density(tables, path >> t & 1, steps[t]);
      if (t > 0) joint *= number(tables["transition"][path >> (t - 1) & 1][path >> t & 1]);
    }
    total += joint;
    next_is_one += joint * number(tables["transition"][path >> 4][1]);
  }
  CHECK_THAT(number(lvzoo.infer("hmm", file).at(0)["log_prob"]), WithinAbs(std::log(total), 1e-9));
  const Json next = lvzoo.predict("hmm", file).at(0);
  CHECK_THAT(number(next["state"][1]), WithinAbs(next_is_one / total, 1e-9));
  if (kind == "poisson") CHECK_THAT(number(next["mean"][0]), WithinAbs(0.5 + 2.5 * next_is_one / total, 1e-9));

  lvzoo.import("again", lvzoo.tables("hmm"));
  CHECK_THAT(number(lvzoo.infer("again", file).at(0)["log_prob"]), WithinAbs(std::log(total), 1e-9));
  Observer silent;
  for (const char* run : {"mixture", "hmm"}) {
    CHECK_NOTHROW(export_run(lvzoo.known, lvzoo / run, {{"out", lvzoo / run / "model.pt"}}, silent));
  }
}

TEST_CASE("a missing word is summed out over every word but the end") {
  Library lvzoo;
  Json tables = Json::parse(R"({"model": "hmm", "vocabulary": ["dry", "wet"], "eos": null, "start": [0.6, 0.4],
      "transition": [[0.9, 0.1], [0.3, 0.7]], "emission": [[0.8, 0.2], [0.1, 0.9]]})");
  lvzoo.import("endless", tables);
  CHECK_THAT(number(lvzoo.infer("endless", "wet wet NA NA wet dry", "--missing NA").at(0)["log_prob"]),
             WithinAbs(-2.8978, 5e-5));

  tables.update(Json::parse(
      R"({"vocabulary": ["dry", "wet", "</s>"], "eos": "</s>", "prior": [0.3, 0.7], "emission": [[0.7, 0.2, 0.1], [0.1, 0.5, 0.4]]})"));
  for (const char* model : {"hmm", "mixture"}) {
    tables["model"] = model;
    lvzoo.import(model, tables);
    const auto lines = lvzoo.infer(model, "wet ? dry\nwet dry dry\nwet wet dry\n", "--missing ?");
    CHECK_THAT(std::exp(number(lines[0]["log_prob"])),
               WithinAbs(std::exp(number(lines[1]["log_prob"])) + std::exp(number(lines[2]["log_prob"])), 1e-12));
  }
  // After "wet": (0.12, 0.2) / 0.32 in the states, and then one transition.
  const Json next = lvzoo.predict("hmm", "wet").at(0);
  CHECK_THAT(number(next["state"][0]), WithinAbs(0.525, 1e-12));
  CHECK_THAT(number(next["next"]["</s>"]), WithinAbs(0.525 * 0.1 + 0.475 * 0.4, 1e-12));
}

TEST_CASE("a model that cannot sum out a missing value names the line") {
  Library lvzoo;
  const auto refusal_of = [&](const std::string& flags, const std::string& name, const std::string& contents) {
    CHECK_THROWS_WITH(lvzoo.train("run", flags + " --data " + lvzoo.write(name, contents)),
                      ContainsSubstring(name + ":3:") && ContainsSubstring("sum out"));
  };
  refusal_of("--model vae --inference reparam --emission gaussian", "reals.csv", "a,b\n1.5,2\n3,NA\n");
  refusal_of("--model sbn --inference rws", "bits.csv", "a,b\n1,0\n,1\n");
  refusal_of("--model pcfg --inference em --missing NA", "words.txt", "a b\nb a\na NA\n");
}

TEST_CASE("the earthquakes and Old Faithful get their published fits") {
  const char* data = std::getenv("DATA");
  if (data == nullptr) SKIP("the project does not ship these data: make test DATA=FOLDER");
  const auto small_data = [&](const char* name) { return (std::filesystem::path(data) / "small" / name).string(); };
  Library lvzoo;
  const std::string exactly =
      " --inference em --smoothing 0 --holdout 0 --tolerance 1e-8 --epochs 1000 --restarts 3 --data ";
  const std::string quakes = "--model hmm --emission poisson --columns count" + exactly + small_data("earthquakes.csv");
  CHECK_THAT(number(lvzoo.train("two", quakes + " --states 2")["train"]["nll"]), WithinAbs(341.879, 2e-3));
  const Json rates = lvzoo.tables("two")["rates"];
  CHECK_THAT(std::min(number(rates[0][0]), number(rates[1][0])), WithinAbs(15.42, 0.01));
  CHECK_THAT(std::max(number(rates[0][0]), number(rates[1][0])), WithinAbs(26.02, 0.01));
  CHECK_THAT(number(lvzoo.train("three", quakes + " --states 3")["train"]["nll"]), WithinAbs(328.527, 2e-3));
  const Json geyser = lvzoo.train("geyser", "--model mixture --emission gaussian --covariance full --components 2" +
                                                exactly + small_data("faithful.csv"));
  CHECK_THAT(number(geyser["train"]["nll"]), WithinAbs(4.15538, 2e-5));
  CHECK(std::min(geyser["clusters"][0]["size"], geyser["clusters"][1]["size"]) == 97);
}

TEST_CASE("a constant column or a lone row gives a finite fit and a warning") {
  const std::string covariance = GENERATE("diagonal", "full");
  Library lvzoo;
  std::string constant = "u,v\n", lone = "u,v\n1000,-500\n";
  for (int i = 0; i < 40; ++i) {
    constant += fmt::format("{},0.1\n", std::sin(i));
    lone += fmt::format("{},{}\n", 10 * std::sin(i), 10 * std::cos(3 * i));
  }
  for (const std::string& contents : {constant, lone}) {
    const Json result = lvzoo.train("run", fmt::format("--model mixture --emission gaussian --covariance {} "
                                                       "--components 2 --inference em --holdout 0 --force --data {}",
                                                       covariance, lvzoo.write("data.csv", contents)));
    CHECK(std::isfinite(number(result["train"]["nll"])));
    CHECK(result["warnings"].back()["kind"] == "degenerate");
  }
}

TEST_CASE("EM with missing values never falls, and ends where the gradient vanishes, in any units") {
  const std::string model = GENERATE("mixture --components 2", "hmm --states 2");
  const std::string covariance = GENERATE("spherical", "diagonal", "tied", "full");
  Library lvzoo;
  const auto fit = [&](const std::string& run, double unit, const std::string& how) {
    return number(lvzoo.train(
        run,
        fmt::format("--model {} --emission gaussian --covariance {} --precision float64 --holdout 0 {} --data {}",
                    model, covariance, how, lvzoo.write("data.csv", two_groups(100, unit, 0, 4))))["train"]["nll"]);
  };
  const std::string em = "--inference em --smoothing 0 --tolerance 0 --epochs 60";
  const double nll = fit("em", 1, em);
  const std::vector<Json> rows = lvzoo.metrics("em");
  for (size_t i = 1; i < rows.size(); ++i)
    CHECK(number(rows[i]["train_objective"]) > number(rows[i - 1]["train_objective"]) - 1e-9);
  CHECK_THAT(fit("gradient", 1,
                 "--inference exact --init em --optimizer sgd --lr 0.001 --batch-size 100 --epochs 5 --average 0"),
             WithinAbs(nll, 1e-7));
  if (covariance == "spherical") return;  // which depends on units
  CHECK_THAT(fit("scaled", 1e6, em) - nll, WithinAbs((model.starts_with("hmm") ? 100 : 1) * std::log(1e6), 1e-4));
}

TEST_CASE("every strategy that fits trains on typed columns") {
  const std::string model =
      GENERATE("mixture --components 2", "hmm --states 2 --sequence-column s",
               "mixture --components 2 --sequence-column s", "vae --latent 3 --hidden 4",
               "bernoulli-vae --latent 3 --hidden 4", "categorical-vae --variables 2 --classes 2 --hidden 4");
  const std::string emission = GENERATE("gaussian", "poisson", "categorical");
  const bool tables = model.find("vae") == std::string::npos;
  if (emission == "categorical" && !tables) return;
  CAPTURE(model, emission);
  Library lvzoo;
  std::string file = "s,u,v,label\n";
  for (int i = 0; i < 24; ++i)
    file += fmt::format("{},{},{},{}\n", i / 5, i % 7, tables && i == 3 ? "" : std::to_string(i % 3),
                        i % 9 == 0 ? std::to_string(i % 2) : "");
  // A covariance is named, or each strategy would repeat the same search for one.
  const std::string of_tables = emission == "poisson"    ? "--supervised"
                                : emission == "gaussian" ? "--covariance full"
                                                         : "";
  const std::string flags = fmt::format(
      "--model {} --emission {} --columns u:v {} --holdout 0 --epochs 2 --eval-samples 20 --refit-steps 2 "
      "--guide-embedding 4 --data {}",
      model, emission, tables ? of_tables : "", lvzoo.write("data.csv", file));
  const Json runs = lvzoo.compare("all", flags + " --inference all --lr-grid none --seeds 1 --evaluator " +
                                             (model.starts_with("vae") ? "importance" : "auto"))["runs"];
  CHECK(runs.size() >= 6);
  for (const Json& run : runs) {
    CAPTURE(run["inference"], run["stopped"]);
    REQUIRE(run["status"] == "ok");
    CHECK(std::isfinite(number(run["train"]["nll"])));
  }
  const std::string first = "all/" + runs[0]["inference"].get<std::string>() + "/seed-0";
  CHECK(lvzoo.sample(first, "--count 2")["columns"] == Json{"u", "v"});
  Observer silent;
  CHECK_NOTHROW(export_run(lvzoo.known, lvzoo / first, {{"out", lvzoo / "model.pt"}}, silent));
}

TEST_CASE("a decoder's density sums to 1 over counts, and integrates to 1 over reals") {
  const bool counts = GENERATE(true, false);
  Library lvzoo;
  lvzoo.train("run", fmt::format("--model bernoulli-vae --latent 2 --hidden 3 --inference exact --epochs 2 --holdout 0 "
                                 "--emission {} --data {}",
                                 counts ? "poisson" : "gaussian", lvzoo.write("data.csv", "n\n1\n4\n9\n2\n")));
  const double spacing = counts ? 1 : 0.25;
  std::string grid = "n\n";
  for (int i = counts ? 0 : -200; i < 200; ++i) grid += fmt::format("{}\n", i * spacing);
  double total = 0;
  for (const Json& line : lvzoo.infer("run", grid)) total += spacing * std::exp(number(line["log_prob"]));
  CHECK_THAT(total, WithinAbs(1, 1e-5));
}

TEST_CASE("a few labels name the classes, and labels everywhere give the counts") {
  const std::string model = GENERATE("mixture", "hmm");
  Library lvzoo;
  const std::string flags =
      fmt::format("--model {} --emission gaussian --inference em --supervised --holdout 0 --data ", model);
  lvzoo.train("run", flags + lvzoo.write("few.csv", two_groups(200, 1, 6)));
  CHECK(number(lvzoo.eval("run", "--data " + lvzoo.write("all.csv", two_groups(200, 1, 200)))["accuracy"]) > 0.99);
  const Json label = lvzoo.infer("run", "u,v\n6,995\n").at(0)["label"];
  CHECK((label.is_array() ? label[0] : label) == "high");

  // These labels cut across the clusters that the values suggest.
  lvzoo.train("counted", "--smoothing 0 " + flags + lvzoo.write("across.csv", "x,label\n0,a\n1,b\n10,a\n11,b\n2,a\n"));
  const Json tables = lvzoo.tables("counted");
  CHECK(tables["labels"] == Json{"a", "b"});
  CHECK_THAT(number(tables["means"][0][0]), WithinAbs(4, 1e-4));
  CHECK_THAT(number(tables["covariances"][1][0][0]), WithinAbs(25, 1e-3));
}

TEST_CASE("with enough validation labels, the most accurate epoch is kept, and not the likeliest") {
  // The labels follow v, and the clusters that EM drifts to follow u.
  const auto table = [](int rows, int labelled) {
    const Tensor noise = Random(rows).normal({rows, 2}, torch::kDouble);
    std::string text = "u,v,label\n";
    for (int i = 0; i < rows; ++i) {
      const int label = i % 2, cluster = i % 10 < 2 ? 1 - label : label;
      text += fmt::format("{},{},{}\n", 20 * cluster + noise[i][0].item<double>(),
                          3 * label + noise[i][1].item<double>(), i < labelled ? std::to_string(label) : "");
    }
    return text;
  };
  Library lvzoo;
  const Json result = lvzoo.train(
      "run",
      fmt::format("--model mixture --components 2 --emission gaussian --inference em --supervised --data {} --valid {}",
                  lvzoo.write("train.csv", table(2000, 20)), lvzoo.write("valid.csv", table(200, 200))));
  std::vector<double> accuracies;
  for (const Json& row : lvzoo.metrics("run")) accuracies.push_back(row["valid_accuracy"]);
  CHECK(number(result["valid"]["accuracy"]) == std::ranges::max(accuracies));
  CHECK(std::ranges::max(accuracies) > accuracies.back() + 0.02);
}

TEST_CASE("a single series holds out its end, and keeps the place of an empty step") {
  Library lvzoo;
  std::string file = "daily count\n";
  for (int i = 0; i < 50; ++i) file += i == 7 ? "\n" : i < 45 ? "2\n" : "9\n";
  const Json result =
      lvzoo.train("run", "--model hmm --states 1 --emission poisson --inference em --holdout 0.1 --data " +
                             lvzoo.write("series.csv", file));
  CHECK(result["valid"]["tokens"] == 5);
  CHECK_THAT(number(result["valid"]["nll_per_step"]), WithinAbs(2 - 9 * std::log(2) + std::lgamma(10), 1e-4));
  CHECK_THAT(lvzoo.notes(), ContainsSubstring("1 of 50 values are missing"));
}

TEST_CASE("answers come back in the input's own rows, and its formulas stay text") {
  Library lvzoo;
  lvzoo.import(
      "run",
      Json::parse(
          R"({"model": "hmm", "columns": ["n"], "start": [0.5, 0.5], "transition": [[0.5, 0.5], [0.5, 0.5]], "rates": [[0.001], [100]]})"));
  Observer silent;
  const std::string data = lvzoo.write("long.csv", "who;note;n\na;=1+1;0\nb;\"x, y\";100\na;-2;90\n");
  write_answers(lvzoo.known, lvzoo / "run", {{"data", data}, {"sequence-column", "who"}, {"out", lvzoo / "out.csv"}},
                silent, nullptr);
  CHECK_THAT(lvzoo.read("out.csv"),
             StartsWith("who,note,n,state,probability,probability_0,probability_1\na,'=1+1,0,0,1,1,") &&
                 EndsWith("\nb,\"x, y\",100,1,1,0,1\na,-2,90,1,1,0,1\n"));
  const auto lines =
      lvzoo.infer("run", lvzoo.read("long.csv"), "--sequence-column who --id-column note --no-marginals");
  CHECK(lines.at(0)["latent"] == Json{0, 1});
  CHECK(lines.at(0)["id"] == Json{"=1+1", "-2"});
  CHECK((lines.at(1)["row"] == 1 && lines.at(1)["sequence"] == "b" && !lines.at(1).contains("marginals")));
  CHECK_THROWS_WITH(lvzoo.infer("run", "year\n1900\n"), ContainsSubstring("the model's column \"n\""));
}

TEST_CASE("tags go back into CoNLL-U, and long marginals are the same when streamed") {
  Library lvzoo;
  lvzoo.import("run", known_hmm());
  const std::string rest = "\t_\t_\t_\t_\t_\t_\n";
  const auto sentence = [&](const std::string& first, const std::string& second) {
    return "# text = 01\n1-2\t01\t_\t_" + rest + "1\t0\tzero\t" + first + rest + "2\t1\tone\t" + second + rest + "\n";
  };
  CHECK(answers_as(lvzoo, lvzoo.write("in.conllu", sentence("X", "_") + sentence("_", "Y")), "out.conllu") ==
        sentence("0", "1") + sentence("0", "1"));

  std::string line;
  for (int i = 0; i < 9000; ++i) line += i % 3 == 0 ? "1 " : "0 ";
  const Json streamed = Json::parse(answers_as(lvzoo, lvzoo.write("long.txt", line), "out.jsonl"));
  CHECK(streamed["marginals"] == lvzoo.infer("run", line).at(0)["marginals"]);
}
