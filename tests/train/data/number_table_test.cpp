#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/train/data/reading.h"

namespace lvzoo::testing {
namespace {

using Catch::Matchers::StartsWith;
using Levels = std::vector<uint8_t>;

TEST_CASE("Tables of bits read the same however they are saved", "[data]") {
  const auto [name, contents] = GENERATE(table<std::string, std::string>({
      {"a.csv", "0,1,1\n1,0,0\n"},
      {"a.csv",
       "\xEF\xBB\xBF"
       "0,1,1\r\n\r\n1,0,0"},
      {"a.csv", "0,1,1\r1,0,0\r"},
      {"a.csv", "0, 1 ,\u00A01, \n  \n1,0,0,\n,,,\n"},
      {"a.csv", "\"0\",\"1\",\"1\"\n\"1\",\"0\",\"0\"\n"},
      {"a.csv", "0,0;1,0;1,0\n1,0;0,0;0,0\n"},
      {"a.csv", "0.0,1.0,1e0\n1.000e+00,0.0,-0\n"},
      {"a.csv", "FALSE,TRUE,True\ntrue,False,false\n"},
      {"a.csv", "0,255,255\n255,0,0\n"},
      {"a.csv", "a,b,c\n0,1,1\n1,0,0\n"},
      {"a.csv", "Survey,,\n,,\na,b,c\n0,1,1\n1,0,0\n"},
      {"a.csv", "Survey\n0,1,1\n1,0,0\n"},
      {"a.csv", "sep=;\na;b;c\n0;1;1\n1;0;0\n"},
      {"a.csv", ",a,b,c\n0,0,1,1\n1,1,0,0\n"},
      {"a.csv", ",0,1,2\n0,0,1,1\n1,1,0,0\n"},
      {"a.csv", "0,1,2\n0,1,1\n1,0,0\n"},
      {"a.csv", "Unnamed: 0,ID,a,b,c\n7,200,0,1,1\n9,201,1,0,0\n"},
      {"my données (2)/A.TSV", "0\t1\t1\t\n1\t0\t0\t\n"},
      {"a.amat", " 0  1\u30001 \n1 0 0\n"},
      {"a.txt", "# saved by NumPy\n0 1 1\n1 0 0\n"},
      {"a.data", "0,1,1\n1,0,0\n"},
  }));
  CAPTURE(name, contents);
  const Dataset data = read_saved(name, contents, GENERATE(ReadOptions{}, expecting(Modality::Bits)));
  CHECK(data.modality == Modality::Bits);
  CHECK(data.width == 3);
  CHECK(data.levels == Levels{0, 255, 255, 255, 0, 0});
  CHECK_FALSE(data.grey);
  CHECK(data.labels.ids.empty());
}

TEST_CASE("A table's label column is kept apart from its bits", "[data]") {
  const Dataset data = read_saved("a.csv", "a,LABEL,b\n\n0,\"x, y\",1\n1,,1\n0,3.0,0\n1,3,0\n");
  CHECK(data.width == 2);
  CHECK(data.lines == std::vector<int64_t>{3, 4, 5, 6});
  CHECK(names_of(data.labels) == std::vector<std::string>{"x, y", "?", "3", "3"});

  ReadOptions options;
  options.label_column = "Class";
  CHECK(read_saved("a.csv", "a,b,class\n0,1,7\n", options).labels.names == std::vector<std::string>{"7"});
  CHECK_THAT(refusal_of("a.csv", "a,b\n0,1\n", options), StartsWith("a.csv:1: --label-column \"Class\" is not among"));
}

TEST_CASE("Grey values keep their levels, and one half is the threshold", "[data]") {
  const Dataset whole = read_saved("a.csv", "1,0,1\n127,128,255\n");
  CHECK(whole.grey);
  CHECK(whole.levels == Levels{1, 0, 1, 127, 128, 255});
  const Dataset fractions = read_saved("a.csv", "1,0,1\n0.49999999999999994,0.5,0.2\n");
  CHECK(fractions.grey);
  CHECK(fractions.levels == Levels{255, 0, 255, 127, 128, 51});
}

TEST_CASE("Rows are pictures when their width is a square of at least 16", "[data]") {
  CHECK(read_saved("a.amat", "0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1\n").image_width == 4);
  CHECK(read_saved("a.amat", "0 1 0 1 0 1 0 1 0\n").image_width == 0);
}

TEST_CASE("A wrong table of bits is refused with line and cause", "[data]") {
  const auto [contents, message] = GENERATE(table<std::string, std::string>({
      {"", "1: the file is empty"},
      {"a,b,c\n", "1: the file holds a header"},
      {"0,1,1\n\n1,0\n", "3: the row is ragged: it has 2 cells, but the table has 3 columns"},
      {"a,b,c\n0,1,1,0\n", "2: the row is ragged"},
      {"0,1,1\n1,,0\n", "2: the cell in column 2 is empty"},
      {"0,1,1\n1,NA,0\n", "2: the cell in column 2 is \"NA\", and only mixture"},
      {"#N/A,1,1\n1,0,0\n", "1: the cell in column 1 is \"#N/A\""},
      {"1,x,y\n1,0,0\n", "1: \"x\" in column 2 is not a number"},
      {"0,1,1\n1,2,0\n", "2: the value 2 is out of range"},
      {"0,1,1\n1,-1,0\n", "2: the value -1 is out of range"},
      {"0,1,1\n1,256,0\n", "2: the value 256 is out of range"},
      {"0,1,1\n1,1.5,0\n", "2: the value 1.5 is out of range"},
      {"0,1,1\n1,nan,0\n", "2: the cell in column 2 is \"nan\""},
      {"0,0.5,1\n1,200,0\n", "2: the value 200 is out of range, given the 0.5 on line 1"},
      {"label,a,Label\n0,1,1\n", "1: more than one column is named \"label\""},
      {"label\n3\n", "1: the examples have no values"},
      {"the cat sat\non 2 mats\n", "1: this is text, but the model reads vectors"},
  }));
  CHECK_THAT(refusal_of("a.csv", contents, expecting(Modality::Bits)), StartsWith("a.csv:" + message));
}

TEST_CASE("A width unlike the model's is refused", "[data]") {
  ReadOptions options;
  options.width = 4;
  CHECK(refusal_of("a.amat", "\n0 1 1\n", options) ==
        "a.amat:2: each example has 3 values, but the model's width is 4");
}

}  // namespace
}  // namespace lvzoo::testing
