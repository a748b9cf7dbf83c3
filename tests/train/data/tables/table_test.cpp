#include <lvzoo/train/data/read.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <cmath>

#include "tests/train/data/scratch.h"

using namespace lvzoo;
using Catch::Matchers::ContainsSubstring;

namespace {

Dataset values_in(const std::string& contents, ReadOptions options = {}) {
  const testing::Scratch folder;
  options.modality = options.modality.value_or(Modality::Reals);
  options.allows_missing = true;
  return read_dataset(folder.write("table.csv", contents), options);
}

}  // namespace

TEST_CASE("a table of reals reads the same however it was saved") {
  const std::string saved = GENERATE("1.5,-2\n3,\n", "1.5 -2\n3 NaN\n",
                                     "\xEF\xBB\xBF"
                                     "a;b\r\n1,5;-2\r\n3;#N/A\r\n\r\n",
                                     "\"\",\"a\",\"b\"\n\"1\",1.5,-2\n\"2\",3,NA\n",
                                     "Survey, 2020\n\nid,a,b,label\n7,+1.5,-2e0,x\n8,3,nan,y\n",
                                     "# made by hand\n0,1\n1.5,-2\n3,\n", "a\tb\t\n1.5\t-2\t\n3\t\t\n");
  CAPTURE(saved);
  CHECK(values_in(saved).hash() == values_in("a,b\n1.5,-2\n3,NA\n").hash());
  CHECK(values_in(saved).missing_values() == 1);
}

TEST_CASE("a first row of values is never taken for a header") {
  CHECK(values_in("0,1,2\n5,5,5\n", {.modality = Modality::Counts}).size() == 2);
  CHECK(values_in("NA,NA\n1,2\n").size() == 2);
  CHECK(values_in("1,\n1,2\n").width == 2);
  CHECK(values_in("red,big\nblue,big\nred,small\n", {.modality = Modality::Classes}).size() == 3);
  CHECK(values_in("colour,size\nblue,big\nred,small\n", {.modality = Modality::Classes}).size() == 2);
}

TEST_CASE("columns are chosen by name, and rows with one key form a sequence") {
  const std::string table = "town,day,a,b,c\nx,mon,1,2,3\ny,mon,4,-999.0,6\nx,tue,7,8,9\n";
  const Dataset data = values_in(
      table,
      {.modality = sequences_of(ValueKind::Real), .columns = "C, a:b", .sequence_column = "town", .missing = "-999"});
  CHECK(data.column_names == std::vector<std::string>{"c", "a", "b"});
  CHECK(data.offsets == std::vector<int64_t>{0, 2, 3});
  CHECK(data.columns[0].cells == std::vector<double>{3, 9, 6});
  CHECK(data.columns[1].cells == std::vector<double>{1, 7, 4});
  CHECK(data.columns[2].is_missing(2));
  CHECK_THROWS_WITH(values_in(table), ContainsSubstring("table.csv:2: \"x\" in the column \"town\" is not a number"));
  CHECK_THROWS_WITH(values_in(table, {.columns = "a,d"}), ContainsSubstring("--columns \"d\" is not among"));
}

TEST_CASE("a value that does not suit its emission is refused with its line") {
  CHECK_THROWS_WITH(values_in("n\n1\n2.5\n", {.modality = Modality::Counts}), ContainsSubstring(":3: \"2.5\""));
  CHECK_THROWS_WITH(values_in("n\n1\n2\n", {.modality = sequences_of(ValueKind::Bit)}), ContainsSubstring(":3: \"2\""));
  CHECK_THROWS_WITH(values_in("n\n1\ninf\n"), ContainsSubstring(":3: \"inf\""));
  CHECK_THROWS_WITH(values_in("n,m\n1,2\n\"1,234\",3\n"), ContainsSubstring(":3: \"1,234\""));
}
