// Known tables through the command line, against values worked out by hand.
#include <lvzoo/core/json_tensors.h>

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

double probability(const Json& answer) { return std::exp(answer["log_prob"].get<double>()); }

std::string repeated(const std::string& text, int count) {
  std::string all;
  for (int i = 0; i < count; ++i) all += text;
  return all;
}

Tensor table(const Json& tables, const std::string& key, size_t axes) {
  return read_table(tables, key, std::vector<int64_t>(axes, -1));
}

}  // namespace

TEST_CASE("a known HMM gives its known probabilities and paths") {
  Library lvzoo;
  lvzoo.import("h", known_hmm());
  const auto answers = lvzoo.infer("h", "0\n\n0 1 0\n0 1\n");
  CHECK_THAT(probability(answers[0]), WithinAbs(0.62, 1e-12));
  CHECK_THAT(probability(answers[1]), WithinAbs(0.10893, 1e-12));
  CHECK_THAT(probability(answers[2]), WithinAbs(0.209, 1e-12));
  CHECK_THAT(probability(lvzoo.infer("h", "0 1\n")[0]), WithinAbs(0.209, 1e-12));
  CHECK(answers[1]["latent"] == Json({0, 1, 0}));
  CHECK(answers[1]["line"] == 3);
  CHECK_THROWS_WITH(lvzoo.infer("h", "0\n0 2\n"), ContainsSubstring(":2:"));
}

TEST_CASE("an impossible sentence is reported and harms no other") {
  Library lvzoo;
  Json tables = known_hmm();
  tables.update(Json::parse(R"({"start": [1, 0], "transition": [[0.5, 0.5], [0, 1]], "emission": [[1, 0], [0, 1]]})"));
  lvzoo.import("h", tables);
  const auto answers = lvzoo.infer("h", "0 0 1\n1 0\n");
  CHECK_THAT(probability(answers[0]), WithinAbs(0.25, 1e-12));
  CHECK(answers[1]["log_prob"].is_null());
  const Json score = lvzoo.eval("h", "--data " + lvzoo.write("two.txt", "0 0 1\n1 0\n"));
  CHECK(score["nll"].is_null());
  CHECK(score["impossible"] == 1);

  const std::string strategy = GENERATE("exact", "em", "vb", "exact:weight-decay=0.01");
  lvzoo.train("more", "--init h --epochs 3 --inference " + strategy + " --data " + lvzoo.write("one.txt", "0 0 0 1\n"));
  const Tensor transition = table(lvzoo.tables("more"), "transition", 2);
  CHECK(transition[1][0].item<double>() == 0);
  CHECK(transition[0][0].item<double>() > 0.5);
}

TEST_CASE("ten thousand symbols do not underflow") {
  Library lvzoo;
  Json tables = known_hmm();
  tables["emission"] = {{0.5, 0.5}, {0.5, 0.5}};
  lvzoo.import("h", tables);
  const std::string file = lvzoo.write("long.txt", repeated("0 1 ", 5000));
  CHECK_THAT(lvzoo.eval("h", "--precision float32 --data " + file)["nll"].get<double>(), WithinAbs(6931.47, 0.01));
  CHECK(lvzoo.train("more", "--init h --inference exact --epochs 2 --data " + file)["status"] == "ok");
}

TEST_CASE("batch EM does not depend on order or batch size") {
  Library lvzoo;
  lvzoo.import("h", known_hmm());
  const std::string settings = "--init h --inference em --precision float64 --smoothing 0 --epochs 8 ";
  lvzoo.train("a", settings + "--data " + lvzoo.write("a.txt", "0 1 0\n1 1\n0\n"));
  lvzoo.train("b", settings + "--batch-size 1 --seed 5 --data " + lvzoo.write("b.txt", "0\n0 1 0\n1 1\n"));
  for (const char* key : {"transition", "emission"})
    CHECK(distance(table(lvzoo.tables("a"), key, 2), table(lvzoo.tables("b"), key, 2)) < 1e-10);
  CHECK_THAT(lvzoo.metrics("a")[0]["train_objective"].get<double>(),
             WithinAbs(std::log(0.10893 * 0.185 * 0.62) / 3, 1e-10));
}

TEST_CASE("batch EM and variational Bayes never lower their objective") {
  const std::string model = GENERATE("mixture --components 3 --data sentences", "mixture --components 4 --data bars",
                                     "hmm --states 4 --data sentences",
                                     "pcfg --nonterminals 2 --preterminals 3 --max-length 6 --data sentences");
  const std::string strategy = GENERATE("em:smoothing=0", "em:smoothing=0.5", "vb");
  CAPTURE(model, strategy);
  Library lvzoo;
  lvzoo.train(
      "run", "--precision float64 --epochs 6 --patience 0 --tolerance 0 --inference " + strategy + " --model " + model);
  const auto rows = lvzoo.metrics("run");
  REQUIRE(rows.size() == 6);
  for (size_t i = 1; i < rows.size(); ++i)
    CHECK(rows[i]["train_objective"].get<double>() > rows[i - 1]["train_objective"].get<double>() - 1e-10);
}

TEST_CASE("with one component, the variational bound is the Dirichlet evidence") {
  Library lvzoo;
  lvzoo.train(
      "run",
      "--model mixture --components 1 --inference vb:concentration=1 --precision float64 --no-eos --epochs 3 --data " +
          lvzoo.write("a.txt", "a a b\n"));
  // Three words with <unk>: the urn gives a, a, b the chances 1/3, 2/4 and 1/5.
  CHECK_THAT(lvzoo.metrics("run")[1]["train_objective"].get<double>(), WithinAbs(std::log(1.0 / 30), 1e-10));
}

TEST_CASE("states that are never used or never left keep rows that sum to one") {
  Library lvzoo;
  const std::string line = GENERATE("0 0 0 0\n", "0\n");
  lvzoo.train("run",
              "--model hmm --states 5 --inference em --smoothing 0 --no-eos --data " + lvzoo.write("a.txt", line));
  for (const char* key : {"transition", "emission"})
    CHECK(distance(table(lvzoo.tables("run"), key, 2).sum(1), torch::ones({5})) < 1e-9);
}

TEST_CASE("restarts break the symmetry of an alternating line") {
  Library lvzoo;
  const Json result = lvzoo.train(
      "run", "--model hmm --states 2 --inference em --no-eos --smoothing 0 --restarts 5 --holdout 0 --seed " +
                 std::to_string(GENERATE(0, 1, 2, 3, 4, 5)) + " --data " + lvzoo.write("a.txt", repeated("0 1 ", 50)));
  CHECK(result["train"]["nll"].get<double>() < 0.1);
}

TEST_CASE("unknown words score alike and are counted") {
  Library lvzoo;
  lvzoo.train("run", "--model hmm --states 2 --inference em --data " + lvzoo.write("a.txt", "1 2 3 2\n2 4 5 2\n"));
  const auto answers = lvzoo.infer("run", "2 6 4 2\n2 0 4 2\n");
  CHECK(answers[0]["log_prob"].is_number());
  CHECK(answers[0]["log_prob"] == answers[1]["log_prob"]);
  CHECK_THAT(lvzoo.notes(), ContainsSubstring("2 of 10 tokens are unknown"));
}

TEST_CASE("a grammar whose one symbol both branches and emits") {
  Library lvzoo;
  const Json tables =
      Json::parse(R"({"model": "pcfg", "vocabulary": ["a"], "root": [1], "binary": [[[0.4]]], "emission": [[0.6]]})");
  lvzoo.import("g", tables);
  const auto answers = lvzoo.infer("g", "a\na a\na a a\n");
  CHECK_THAT(probability(answers[0]), WithinAbs(0.6, 1e-12));
  CHECK_THAT(probability(answers[1]), WithinAbs(0.144, 1e-12));
  CHECK_THAT(probability(answers[2]), WithinAbs(0.06912, 1e-12));
  CHECK(answers[1]["latent"] == Json({{0, 2, 0}, {0, 1, 0}, {1, 2, 0}}));
  CHECK(lvzoo.tables("g")["vocabulary"] == tables["vocabulary"]);
  // One branching and three words in all, so EM gives the rules 1/4 and 3/4.
  lvzoo.train("more", "--init g --inference em --smoothing 0 --data " + lvzoo.write("a.txt", "a\na a\n"));
  CHECK_THAT(lvzoo.tables("more")["binary"][0][0][0].get<double>(), WithinAbs(0.25, 1e-6));
}

TEST_CASE("perplexity counts the end of each sentence") {
  Library lvzoo;
  lvzoo.import(
      "u",
      Json::parse(
          R"({"model": "mixture", "vocabulary": ["a", "b", "c", "</s>"], "eos": "</s>", "prior": [1], "emission": [[0.25, 0.25, 0.25, 0.25]]})"));
  const Json score = lvzoo.eval("u", "--data " + lvzoo.write("a.txt", "a b\nc\n"));
  CHECK(score["tokens"] == 5);
  CHECK_THAT(score["perplexity"].get<double>(), WithinAbs(4, 1e-12));
}

TEST_CASE("tables go out and come back with the same scores") {
  const auto [model, data] = GENERATE(Catch::Generators::table<std::string, std::string>(
      {{"sbn --layers 3,2", "bars"},
       {"sbn --layers 3,2 --autoregressive --activity 0.2", "bars"},
       {"mixture", "bars"},
       {"mixture", "sentences"},
       {"neural-hmm --states 3", "sentences"},
       {"factorial-hmm --states 2", "sentences"},
       {"neural-pcfg --nonterminals 2 --preterminals 2", "sentences"}}));
  CAPTURE(model);
  Library lvzoo;
  const Json trained =
      lvzoo.train("run", "--inference exact --epochs 1 --batch-size 256 --model " + model + " --data " + data);
  lvzoo.import("back", lvzoo.tables("run"));
  CHECK_THAT(lvzoo.eval("back", "--data " + data)["nll"].get<double>(),
             WithinAbs(trained["test"]["nll"].get<double>(), 1e-4));
}

TEST_CASE("faulty tables are refused with the key and the cause") {
  Library lvzoo;
  const auto [change, message] = GENERATE(Catch::Generators::table<std::string, std::string>(
      {{R"({"start": [0.6, 0.5]})", "sums to 1.1"},
       {R"({"transition": [[1, 0], [1]]})", "'transition'[1] has 1 entries"},
       {R"({"emission": [[1.5, -0.5], [1, 0]]})", "outside 0 to 1"},
       {R"({"start": "x"})", "'start' must be a list"},
       {R"({"model": "hmn"})", "did you mean 'hmm'"},
       {R"({"eos": "?"})", "?"}}));
  Json tables = known_hmm();
  tables.update(Json::parse(change));
  CHECK_THROWS_WITH(lvzoo.import("h", tables), ContainsSubstring(message) && ContainsSubstring("h.json"));
  CHECK_FALSE(std::filesystem::exists(lvzoo / "h"));
}

TEST_CASE("planted parameters are recovered up to permutation") {
  const bool chain = GENERATE(false, true);
  const std::string strategy = GENERATE("em", "vb", "em:stepwise:epochs=20");
  CAPTURE(chain, strategy);
  Json planted = Json::parse(
      R"({"model": "mixture", "vocabulary": ["a", "b", "c"], "eos": null, "prior": [0.3, 0.7], "emission": [[0.8, 0.15, 0.05], [0.05, 0.25, 0.7]]})");
  if (chain)
    planted.update(Json::parse(R"({"model": "hmm", "start": [0.3, 0.7], "transition": [[0.85, 0.15], [0.3, 0.7]]})"));
  Library lvzoo;
  lvzoo.import("truth", planted);
  std::string lines = "a a a a b b b b c c c\n";
  const Json drawn = lvzoo.sample("truth", "--count 2000 --max-length 12");
  for (const Json& line : drawn["samples"]) lines += line.get<std::string>() + "\n";
  lvzoo.train("fit", std::string(chain ? "--model hmm --states" : "--model mixture --components") +
                         " 2 --no-eos --restarts 3 --holdout 0 --inference " + strategy + " --data " +
                         lvzoo.write("planted.txt", lines));

  const Json found = lvzoo.tables("fit");
  std::vector<int64_t> columns;
  for (const Json& word : planted["vocabulary"])
    columns.push_back(std::ranges::find(found["vocabulary"], word) - found["vocabulary"].begin());
  const Tensor emission = table(found, "emission", 2).index_select(1, torch::tensor(columns));
  const Tensor order = emission.select(1, 2).argsort();
  CHECK(distance(emission.index_select(0, order), table(planted, "emission", 2)) < 0.03);
  const char* first = chain ? "start" : "prior";
  CHECK(distance(table(found, first, 1).index_select(0, order), table(planted, first, 1)) < 0.04);
  if (chain)
    CHECK(distance(table(found, "transition", 2).index_select(0, order).index_select(1, order),
                   table(planted, "transition", 2)) < 0.03);
}
