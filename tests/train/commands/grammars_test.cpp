// Grammars on treebanks, through the commands.
#include <lvzoo/train/commands/commands.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "tests/support/library.h"

using namespace lvzoo;
using namespace lvzoo::testing;

namespace {

std::string written(Library& lvzoo, const std::string& data, const std::string& out, const Options& more = {}) {
  Observer silent;
  write_answers(lvzoo.known, lvzoo / "run", more.with({{"data", data}, {"out", lvzoo / out}}), silent, nullptr);
  return lvzoo.read(out);
}

}  // namespace

TEST_CASE("a grammar that branches left is scored against the trees and both baselines, and warns") {
  Library lvzoo;
  lvzoo.import("run", Json::parse(R"json({"model": "pcfg", "vocabulary": ["a", ":)", "c"], "root": [1, 0],
      "binary": [[[0, 0.5], [0, 0.5]], [[0, 0], [0, 0]]], "emission": [[0, 0, 0], [0.5, 0.5, 0]]})json"));
  const std::string trees =
      "(S (A a) (X (A a) (X (A a) (A a))))\n(S (X (A a) (A a)) (X (A a) (A a)))\n(S (A a) (A a))\n";
  const Json score = lvzoo.eval("run", "--data " + lvzoo.write("gold.mrg", trees));
  CHECK(score["sentence_f1"] == (0 + 0.5 + 1) / 3);
  CHECK(score["left_branching_f1"] == score["sentence_f1"]);
  CHECK(score["right_branching_f1"] == (1 + 0.5 + 1) / 3);
  CHECK(score["bracket_f1"] == 0.25);
  CHECK(score["right_branching_bracket_f1"] == 0.75);
  CHECK(score["warnings"].back()["kind"] == "worse-than-branching");

  CHECK(written(lvzoo, lvzoo.write("new.txt", "a :) a\nc a\n"), "out.trees") ==
        "(N0 (N0 (T1 a) (T1 :-RRB-)) (T1 a))\n(X (X c) (X a))\n");
  const std::string rest = "\t_\t_\t_\t_\t_\t_\n";
  const auto sentence = [&](const std::string& tag) {
    return "1\ta\t_\t" + tag + rest + "2\t,\t_\tPUNCT" + rest + "3\ta\t_\t" + tag + rest + "\n";
  };
  CHECK(written(lvzoo, lvzoo.write("in.conllu", "1\t!\t_\tPUNCT" + rest + "\n" + sentence("X")), "out.conllu",
                {{"no-punctuation", "true"}}) == sentence("1"));
}

TEST_CASE("a grammar's own parses, read back as a treebank, score 1") {
  const std::string model = GENERATE("neural-pcfg --inference rws", "compound-pcfg --latent 3 --inference reparam");
  Library lvzoo;
  const Json result =
      lvzoo.train("run", "--model " + model +
                             " --nonterminals 2 --preterminals 3 --embedding 4 --hidden 4 --guide-embedding 4 --steps "
                             "5 --data sentences --drop-longer 8 --eval-samples 5 --evaluator importance");
  CHECK(result["test"]["tokens"].get<int64_t>() <= 9 * result["test"]["examples"].get<int64_t>());
  written(lvzoo, "sentences", "own.mrg");
  const Json score = lvzoo.eval("run", "--evaluator importance --data " + (lvzoo / "own.mrg").string());
  CHECK(score["examples"] == 300);
  CHECK(score["sentence_f1"] == 1);
  CHECK(lvzoo.infer("run", "the dog slept").at(0)[model.starts_with("compound") ? "tree" : "latent"].size() == 5);
}
