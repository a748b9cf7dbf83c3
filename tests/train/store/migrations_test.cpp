// Folders that earlier releases wrote. runs_test.cpp opens their single runs.
#include <lvzoo/train/store/folder.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/support/library.h"

using namespace lvzoo;
using namespace lvzoo::testing;
using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::WithinAbs;
namespace fs = std::filesystem;

TEST_CASE("a half-finished comparison of each release continues to that release's results") {
  const auto [release, flags] = GENERATE(table<std::string, std::string>({
      {"release-1", "--model sbn --layers 3 --inference exact,nvil --seeds 2 --epochs 30 --batch-size 100 --data bars"},
      {"release-2",
       "--model sbn --layers 3 --inference rws,nvil --audit-along rws --seeds 2 --epochs 12 --batch-size 100 --data "
       "bars --allow-code-change"},
  }));
  CAPTURE(release);
  const fs::path fixtures = fs::path(LVZOO_SOURCE) / "tests/fixtures" / release;
  Library lvzoo;
  fs::copy(fixtures / "comparison", lvzoo / "out", fs::copy_options::recursive);
  CHECK(lvzoo.report("out")["unfinished_runs"] > 0);

  const Json found = lvzoo.compare("out", flags), expected = read_json(fixtures / "comparison-finished.json");
  CHECK((lvzoo.notes().find("does not record which build") != std::string::npos) == (release == "release-1"));
  REQUIRE(found["runs"].size() == expected["runs"].size());
  for (size_t i = 0; i < expected["runs"].size(); ++i) {
    const Json &ours = found["runs"][i], &theirs = expected["runs"][i];
    const fs::path run = fs::path(theirs["path"].get<std::string>()).lexically_relative("comparison");
    CHECK(ours["path"] == (lvzoo / "out" / run).string());
    CHECK(ours["steps"] == theirs["steps"]);
    // Another CPU rounds differently, which can tip a draw.
    CHECK_THAT(ours["test"]["nll"].get<double>(), WithinAbs(theirs["test"]["nll"].get<double>(), 0.05));
    if (const fs::path finished = fixtures / "comparison" / run / kResultFile; fs::exists(finished))
      CHECK(read_file(lvzoo / "out" / run / kResultFile) == read_file(finished));
  }
}

TEST_CASE("the shipped runs need no migration") {
  for (const fs::path& run : fs::directory_iterator(fs::path(LVZOO_SOURCE) / "weights")) {
    if (!fs::is_directory(run)) continue;
    CAPTURE(run);
    CHECK(read_json(run / kConfigFile)["format_version"] == kFormatVersion);
    const Json result = read_json(run / kResultFile);
    CHECK(migrated_result(result, run) == result);
  }
}

TEST_CASE("a comparison of a newer format is refused, and not rebuilt as if it were damaged") {
  Library lvzoo;
  lvzoo.compare("out", "--model sbn --layers 2 --inference exact --seeds 1 --epochs 1 --data bars");
  const std::string newer = Json{{"format_version", kFormatVersion + 1}}.dump();
  lvzoo.write("out/comparison.json", newer);
  CHECK_THROWS_WITH(lvzoo.report("out"), ContainsSubstring("newer lvzoo"));
  CHECK(lvzoo.read("out/comparison.json") == newer);
}
