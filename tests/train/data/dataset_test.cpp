#include <catch2/catch_test_macros.hpp>

#include "tests/train/data/reading.h"

namespace lvzoo::testing {
namespace {

TEST_CASE("Selecting bits keeps each example with its line and label", "[data]") {
  const Dataset data = read_saved("a.csv", "a,b,label\n0,0,x\n0,1,y\n1,0,z\n").select(std::vector<int64_t>{2, 1});
  CHECK(data.levels == std::vector<uint8_t>{255, 0, 0, 255});
  CHECK(data.lines == std::vector<int64_t>{4, 3});
  CHECK(names_of(data.labels) == std::vector<std::string>{"z", "y"});
}

TEST_CASE("Selecting sentences keeps their tags and trees", "[data]") {
  const Dataset all = read_dataset("sentences", {}, Split::Valid);
  const Dataset chosen = all.select(std::vector<int64_t>{5, 0});
  CHECK(sentences_of(chosen) == std::vector{sentences_of(all)[5], sentences_of(all)[0]});
  CHECK(chosen.brackets == std::vector{all.brackets[5], all.brackets[0]});
  CHECK(chosen.tags.ids.size() == chosen.tokens.size());
  CHECK(chosen.tags.ids[0] == all.tags.ids[all.offsets[5]]);
  CHECK_FALSE(chosen.true_nll);
}

TEST_CASE("The hash depends on the examples alone", "[data]") {
  const std::string hash = read_saved("a.txt", "a b\nc\n").hash();
  CHECK(read_saved("b.csv", "label,text\nx,a  b\n\ny,c\n").hash() == hash);
  CHECK(read_saved("a.txt", "c\nd\na b\n").select(std::vector<int64_t>{2, 0}).hash() == hash);
  CHECK(read_saved("a.txt", "a\nb c\n").hash() != hash);
  CHECK(read_saved("a.txt", "a b\nd\n").hash() != hash);
  CHECK(read_saved("a.amat", "0 1\n1 0\n").hash() != read_saved("a.amat", "0 1 1 0\n").hash());
}

}  // namespace
}  // namespace lvzoo::testing
