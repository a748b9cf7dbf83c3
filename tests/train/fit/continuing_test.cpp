// Continuing a run or a comparison after the program or its files have changed.
#include <lvzoo/train/store/folder.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <regex>

#include "tests/support/library.h"

using namespace lvzoo;
using namespace lvzoo::testing;
using Catch::Matchers::ContainsSubstring;
namespace fs = std::filesystem;

namespace {

const std::string kBrief = " --model sbn --layers 3 --data bars --batch-size 500 --epochs 3 --inference rws,nvil ";

}  // namespace

TEST_CASE("runs of two builds are never mixed silently") {
  const Shell shell;
  // One changed constant stands for an edit and a rebuild.
  std::string program = read_file(LVZOO_PROGRAM);
  shell.write("copied", program);
  program[program.find("leave-one-out gradient of")] = 'L';
  shell.write("edited", program);
  const std::string compare = " compare" + kBrief + "--out out --seeds ";
  REQUIRE(shell.run("chmod +x copied edited && lvzoo" + compare + "1 && ./copied" + compare + "2").status == 0);
  CHECK_THAT(shell.read("out/results.md"), !ContainsSubstring("build"));

  CHECK_THAT(shell.run("./edited" + compare + "2").out, ContainsSubstring("made by an earlier build"));
  for (const std::string& refused : {compare + "3", std::string(" resume out/rws/seed-0 --epochs 4")}) {
    const Outcome outcome = shell.run("./edited" + refused);
    CHECK(outcome.status == 2);
    CHECK_THAT(outcome.err, ContainsSubstring("--allow-code-change"));
  }
  CHECK_FALSE(fs::exists(shell / "out/rws/seed-2"));
  CHECK_THAT(shell.run("./edited" + compare + "3 --allow-code-change").out, ContainsSubstring("more than one build"));
  CHECK_THAT(shell.run("./edited" + compare + "4").out, ContainsSubstring("more than one build"));
  const Json resumed = shell.run("./edited resume out/rws/seed-0 --epochs 4 --allow-code-change --json").json();
  CHECK_THAT(resumed["code"].get<std::string>(), ContainsSubstring("+"));
}

TEST_CASE("runs that are timed on two kinds of processor are never mixed") {
  Library lvzoo;
  const auto move_to_another_processor = [&](const std::string& out) {
    Json stored = Json::parse(lvzoo.read(out + "/comparison.json"));
    stored["processor"] = "abacus";
    lvzoo.write(out + "/comparison.json", stored.dump());
  };
  const std::string timed = kBrief + "--max-seconds 60 --seeds ";
  lvzoo.compare("timed", timed + "1");
  CHECK(lvzoo.compare("timed", timed + "2")["runs"].size() == 4);
  CHECK_FALSE(Json::parse(lvzoo.read("timed/comparison.json")).at("processor").get<std::string>().empty());
  move_to_another_processor("timed");
  CHECK_THROWS_WITH(lvzoo.compare("timed", timed + "3"),
                    ContainsSubstring("another kind of processor") && ContainsSubstring("abacus"));
  CHECK(lvzoo.compare("timed", timed + "2")["runs"].size() == 4);

  lvzoo.compare("untimed", kBrief + "--seeds 1");
  move_to_another_processor("untimed");
  CHECK(lvzoo.compare("untimed", kBrief + "--seeds 2")["runs"].size() == 4);
}

TEST_CASE("a damaged file of a comparison is rebuilt") {
  const std::string file = GENERATE("comparison.json", "rws/seed-0/result.json", "rws/seed-0/metrics.jsonl");
  Library lvzoo;
  const Json first = lvzoo.compare("out", kBrief + "--seeds 2");
  const std::string intact = lvzoo.read("out/" + file);
  // A result that is rebuilt is scored again, which takes time.
  const auto untimed = [](const std::string& text) {
    return std::regex_replace(text, std::regex(R"("total_seconds":[^,]*)"), "");
  };
  for (const std::string& damaged : {intact.substr(0, intact.size() / 2), intact.substr(0, intact.find('\n') + 1),
                                     std::string(), std::string("{}\n"), std::string("[1]")}) {
    CAPTURE(file, damaged);
    lvzoo.write("out/" + file, damaged);
    CHECK(untimed(lvzoo.compare("out", kBrief + "--seeds 2").dump()) == untimed(first.dump()));
    CHECK(untimed(lvzoo.read("out/" + file)) == untimed(intact));
  }
  CHECK_THAT(lvzoo.notes(), ContainsSubstring(file + " is damaged"));
}

TEST_CASE("damage does not let other settings in, and what cannot be rebuilt says what to do") {
  Library lvzoo;
  lvzoo.compare("out", kBrief + "--seeds 1");
  lvzoo.write("out/rws/seed-0/result.json", "{");
  CHECK(lvzoo.resume("out/rws/seed-0")["epochs"] == 3);

  lvzoo.write("out/rws/seed-0/result.json", "{");
  fs::remove(lvzoo / "out/rws/seed-0/checkpoint.safetensors");
  CHECK_THROWS_WITH(lvzoo.compare("out", kBrief + "--seeds 1"), ContainsSubstring("delete that folder"));

  lvzoo.write("out/comparison.json", "");
  CHECK_THROWS_WITH(lvzoo.compare("out", kBrief + "--seeds 1 --layers 4 --inference vimco"),
                    ContainsSubstring("--layers 3"));
  CHECK_THROWS_WITH(lvzoo.compare("out", kBrief + "--seeds 1 --data digits"), ContainsSubstring("other data"));
  CHECK(lvzoo.compare("out", kBrief + "--seeds 1 --force")["runs"].size() == 2);
}
