#include <lvzoo/train/cli/config_file.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/train/data/scratch.h"

using namespace lvzoo;
using Catch::Matchers::ContainsSubstring;

namespace {

Options::Values toml_options(const std::string& contents) {
  const testing::Scratch scratch;
  return read_config_file(scratch.write("a.toml", contents), {"lr", "layers", "batch-size", "model", "gaps"}).values();
}

}  // namespace

TEST_CASE("a configuration file is read as TOML, and its tables only group keys") {
  CHECK(
      toml_options("model = 'sbn'\nlayers = [\n  4, # nearest the data\n  3,\n]\n"
                   "[training]\nbatch_size = 1_000\nlr = 3e-3\n[scoring]\ngaps = true\n") ==
      Options::Values{{"model", "sbn"}, {"layers", "4,3"}, {"batch-size", "1000"}, {"lr", "0.003"}, {"gaps", "true"}});
}

TEST_CASE("a key that repeats in a configuration file is refused by name and line") {
  CHECK_THROWS_WITH(toml_options("[rws]\nlr = 0.1\n[nvil]\nlr = 0.2\n"),
                    ContainsSubstring("a.toml:4: 'lr' is also set on line 2"));
  CHECK_THROWS_WITH(toml_options("layers = 4\nlayers = 3\n"),
                    ContainsSubstring("a.toml:2:") && ContainsSubstring("'layers'"));
  CHECK_THROWS_WITH(toml_options("batch_size = 4\nbatch-size = 3\n"), ContainsSubstring("'batch-size' is also set"));
  CHECK_THROWS_WITH(toml_options("\nmodel = sbn\n"), ContainsSubstring("a.toml:2:") && ContainsSubstring("in quotes"));
  CHECK_THROWS_WITH(toml_options("lr = 2020-01-01\n"), ContainsSubstring("a.toml:1: 'lr' must be"));
}
