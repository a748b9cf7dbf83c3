#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/train/data/reading.h"

using namespace lvzoo;
using namespace lvzoo::testing;
using Brackets = std::vector<std::pair<int32_t, int32_t>>;
using Words = std::vector<std::string>;

TEST_CASE("a treebank gives its words, tags and spans, however it is laid out") {
  const std::string name = GENERATE("a.mrg", "a.ptb", "a.TREES", "a.txt", "a");
  const std::string contents = GENERATE(
      "( (S (NP-SBJ-1 (DT the) (NN-HLN dog)) (VP (VBZ barks) (NP (-NONE- *T*-1))) (. .)) )\n( (NP (-LRB- -LRB-)) )\n",
      "(ROOT\r\n  (S\r\n    (NP (NP (DT the) (NN dog)))\r\n\t(VP (VBZ barks))\r\n    (. .)))\r\n\r\n(ROOT (-LRB- "
      "-LRB-))",
      "(S(NP(DT the)(NN=2 dog))(VBZ barks)(. .))(-LRB- -LRB-)\n");
  CAPTURE(name, contents);
  const Dataset data = read_saved(name, contents);
  CHECK(sentences_of(data) == Words{"the|dog|barks|.", "-LRB-"});
  CHECK(names_of(data.tags) == Words{"DT", "NN", "VBZ", ".", "-LRB-"});
  CHECK(data.brackets == std::vector<Brackets>{{{0, 2}, {0, 4}}, {}});

  const Dataset bare = read_saved(name, contents, {.no_punctuation = true});
  CHECK(sentences_of(bare) == Words{"the|dog|barks"});
  CHECK(bare.brackets == std::vector<Brackets>{{{0, 2}, {0, 3}}});
  CHECK(bare.notes.at(0).starts_with("1 sentences hold only"));
}

TEST_CASE("several words under one tag each get it") {
  const Dataset data = read_saved("a.mrg", "(NP (NN Xpd TTD ) (NN allele))");
  CHECK(sentences_of(data) == Words{"Xpd|TTD|allele"});
  CHECK(data.brackets == std::vector<Brackets>{{{0, 3}}});
}

TEST_CASE("sentences that hold brackets stay sentences") {
  CHECK(sentences_of(read_saved("a.txt", "( ( a b ) c )\n")) == Words{"(|(|a|b|)|c|)"});
  CHECK(sentences_of(read_saved("a.txt", "(see above) yes\n")) == Words{"(see|above)|yes"});
}

TEST_CASE("a broken tree is refused with line and cause") {
  const auto [contents, message] = GENERATE(table<std::string, std::string>({
      {"(S (A a) (B b))\n(S (A a)\n (B b)\n", "2: the tree that begins here is never closed"},
      {"( (S (A a) (B b) )\n( (S (A a)) )\n", "1: the tree that begins here is not closed before the one on line 2"},
      {"(S (A a)))\n", "1: a ')' closes no bracket"},
      {"(S (A a))\nthe dog\n", "2: \"the\" is outside any tree"},
      {"(S (A a) b)\n", "1: the word \"b\" needs a bracket of its own"},
      {"(S a (B b))\n", "1: a bracket holds a word and then more brackets"},
      {"(S (a) (B b))\n", "1: the bracket \"a\" needs both a tag and a word"},
  }));
  CHECK_THAT(refusal_of("a.mrg", contents), Catch::Matchers::StartsWith("a.mrg:" + message));
}
