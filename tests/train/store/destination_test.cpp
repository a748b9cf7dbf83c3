// Replacing a run or a comparison, and writing beside other people's files.
#include <lvzoo/core/error.h>
#include <lvzoo/train/store/folder.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/support/library.h"

namespace lvzoo::testing {
namespace {

using Catch::Matchers::ContainsSubstring;
namespace fs = std::filesystem;

const std::string kSmallHmm = " --model hmm --states 2 --inference em --data sentences --patience 0 --tolerance 0 ";

std::map<std::string, std::string> everything_in(const fs::path& folder) {
  std::map<std::string, std::string> contents;
  for (const fs::path& path : fs::recursive_directory_iterator(folder))
    contents[path.lexically_relative(folder)] = fs::is_directory(path) ? "" : read_file(path);
  return contents;
}

TEST_CASE("a replacement that cannot be written leaves the old contents as they were") {
  const std::string command =
      GENERATE("lvzoo train" + kSmallHmm + "--epochs 2", "lvzoo compare" + kSmallHmm + "--epochs 2 --seeds 1",
               std::string("lvzoo import tables.json"));
  const Shell shell;
  shell.write("tables.json", known_hmm().dump());
  REQUIRE(shell.run(command + " --out old").status == 0);
  const auto before = everything_in(shell / "old");
  CHECK(shell.run("ulimit -f 1 && " + command + " --out old --force").status == 1);
  CHECK(everything_in(shell / "old") == before);
}

TEST_CASE("a run stays until its replacement is finished, by resume if need be") {
  Library lvzoo;
  lvzoo.train("run", kSmallHmm + "--epochs 2");
  const std::string old_result = lvzoo.read("run/result.json");
  lvzoo.pause_after(3);
  CHECK_THROWS_AS(lvzoo.train("run", kSmallHmm + "--epochs 5 --force"), Paused);
  CHECK(lvzoo.read("run/result.json") == old_result);
  CHECK_THROWS_WITH(lvzoo.resume("run", "--epochs 9"), ContainsSubstring("unfinished replacement"));

  CHECK(lvzoo.resume("run")["epochs"] == 5);
  lvzoo.train("whole", kSmallHmm + "--epochs 5");
  CHECK(lvzoo.read("run/model.safetensors") == lvzoo.read("whole/model.safetensors"));
  CHECK(everything_in(lvzoo / "run").size() == everything_in(lvzoo / "whole").size());
}

TEST_CASE("a comparison stays until its replacement is finished, and then names its own runs") {
  Library lvzoo;
  lvzoo.compare("out", kSmallHmm + "--epochs 2 --seeds 2 --inference em,em:stepwise,exact:lr=0.1");
  const std::string old_results = lvzoo.read("out/results.json");
  lvzoo.pause_after(3);
  CHECK_THROWS_AS(lvzoo.compare("out", kSmallHmm + "--epochs 5 --seeds 1 --force"), Paused);
  CHECK(lvzoo.read("out/results.json") == old_results);

  const Json finished = lvzoo.compare("out", kSmallHmm + "--epochs 5 --seeds 1");
  CHECK(finished["runs"][0]["path"] == (lvzoo / "out/em/seed-0").string());
  CHECK(read_result(lvzoo / "out/em/seed-0").epochs == 5);
  CHECK_FALSE(fs::exists(lvzoo / "out/em/seed-1"));
  CHECK_FALSE(fs::exists(lvzoo / "out/em_stepwise"));
  CHECK_FALSE(fs::exists(lvzoo / "out/exact_lr=0.1"));
}

TEST_CASE("a replacement that was cut short while moving in is finished by resume") {
  Library lvzoo;
  lvzoo.train("run", kSmallHmm + "--epochs 2");
  lvzoo.train("new", kSmallHmm + "--epochs 3");
  const auto wanted = everything_in(lvzoo / "new");
  if (GENERATE(true, false)) {
    fs::remove(lvzoo / "run/result.json");
    fs::rename(lvzoo / "new", lvzoo / "run/.replacement-whole");
  } else {
    fs::remove_all(lvzoo / "run");
    fs::create_directory(lvzoo / "run");
    fs::rename(lvzoo / "new/config.json", lvzoo / "run/config.json");
    fs::rename(lvzoo / "new", lvzoo / "run/.replacement-moving");
  }
  CHECK(lvzoo.resume("run")["epochs"] == 3);
  CHECK(everything_in(lvzoo / "run") == wanted);
}

TEST_CASE("--force leaves the files that lvzoo did not write") {
  Library lvzoo;
  lvzoo.compare("out", kSmallHmm + "--epochs 1 --seeds 1");
  const std::array mine{"out/notes.txt", "out/figures/mine.svg", "out/em/seed-0/model.pt", "out/.draft.partial",
                        "out/.lock"};
  for (const char* name : mine) lvzoo.write(name, "mine");
  lvzoo.train("out/final/best", kSmallHmm + "--epochs 1");
  fs::copy(lvzoo / "out/em", lvzoo / "out/em_backup", fs::copy_options::recursive);
  lvzoo.train("out", kSmallHmm + "--epochs 1 --force");
  CHECK(fs::exists(lvzoo / "out/final/best/model.safetensors"));
  CHECK(fs::exists(lvzoo / "out/em_backup/seed-0/model.safetensors"));
  CHECK_FALSE(fs::exists(lvzoo / "out/results.csv"));
  CHECK_FALSE(fs::exists(lvzoo / "out/figures/valid-nll-by-epoch.svg"));
  CHECK_FALSE(fs::exists(lvzoo / "out/em/seed-0/config.json"));
  for (const char* name : mine) CHECK(lvzoo.read(name) == "mine");

  lvzoo.write("out/results.csv", "mine");
  CHECK_THROWS_WITH(lvzoo.compare("out", kSmallHmm + "--epochs 1 --force"), ContainsSubstring("out/results.csv"));
}

TEST_CASE("not even --force replaces a run's weights by an export, or a user's file that has a run's name") {
  const Shell shell;
  shell.write("tables.json", known_hmm().dump());
  REQUIRE(shell.run("lvzoo import tables.json --out run").status == 0);
  shell.write("run/report.html", "mine");
  const auto before = everything_in(shell / "run");
  CHECK(shell.run("lvzoo export run --out run/model.safetensors --force").status == 2);
  CHECK(shell.run("lvzoo train" + kSmallHmm + "--epochs 1 --out run --force").status == 2);
  CHECK(everything_in(shell / "run") == before);
}

TEST_CASE("an audit replaces its own files in a run, and no others without --force") {
  const Shell shell;
  shell.run("lvzoo train --model sbn --layers 2 --inference rws --data bars --epochs 1 --out run --json").json();
  const std::string audit = "lvzoo audit run --inference rloo --data bars --repeats 4 --warm-up 0";
  fs::create_directory(shell / "shared");
  for (const std::string folder : {"shared", "run"}) {
    const std::string command = folder == "run" ? audit : audit + " --out shared";
    shell.write(folder + "/audit.csv", "mine");
    CHECK(shell.run(command).status == 2);
    CHECK(shell.read(folder + "/audit.csv") == "mine");
    CHECK(shell.run(command + " --force").status == 0);
  }
  CHECK(shell.run(audit).status == 0);
}

}  // namespace
}  // namespace lvzoo::testing
