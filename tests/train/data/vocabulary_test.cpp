#include <lvzoo/train/data/parsing/unicode.h>
#include <lvzoo/train/data/vocabulary.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/train/data/reading.h"

namespace lvzoo::testing {
namespace {

using Catch::Matchers::ContainsSubstring;
using Strings = std::vector<std::string>;

TEST_CASE("Lower case maps one code point to one", "[data]") {
  CHECK(tokenize("ΟΔΟΣ İ ẞ <UNK>", true, false) == Strings{"οδοσ", "i", "ß", "<unk>"});
  CHECK(to_lower(U'Ж') == U'ж');
}

TEST_CASE("Unicode spaces separate words and are no characters", "[data]") {
  CHECK(tokenize("\ta\u00A0b\u2028c\u200Bd\u3000", false, false) == Strings{"a", "b", "c\u200Bd"});
  CHECK(tokenize("e\u0301 \u3000好a", false, true) == Strings{"é", "好", "a"});
}

TEST_CASE("A vocabulary lists special words, then the rest by count and spelling", "[data]") {
  const Dataset data = read_saved("a.txt", "c b a <unk> </s>\nc b a c d\n");
  const Vocabulary vocabulary = Vocabulary::fit(data, 2, 0, true);
  CHECK(vocabulary.words() == Strings{"<unk>", "</s>", "c", "a", "b"});
  CHECK(vocabulary.unknown() == 0);
  CHECK(vocabulary.end() == 1);
  CHECK(Vocabulary::fit(data, 1, 3, true).words() == Strings{"<unk>", "</s>", "c"});
  CHECK(Vocabulary::fit(data, 1, 0, false).words() == Strings{"<unk>", "c", "a", "b", "</s>", "d"});
  CHECK_FALSE(Vocabulary::fit(data, 1, 0, false).end());
  CHECK_THROWS_WITH(Vocabulary::fit(data, 1, 2, true), ContainsSubstring("--vocab-size must be at least 3"));
}

TEST_CASE("Held-out examples add nothing to the vocabulary", "[data]") {
  const Dataset kept = read_saved("a.txt", "a\nb\n").select(std::vector<int64_t>{1});
  CHECK(Vocabulary::fit(kept, 0, 0, false).words() == Strings{"<unk>", "b"});
  CHECK(Vocabulary({"b"}, std::nullopt).encode(kept).unknown_tokens == 0);
}

TEST_CASE("Unknown words and a literal end symbol become <unk> and are counted", "[data]") {
  const Vocabulary vocabulary({"a", "</s>", "<unk>"}, "</s>");
  const Vocabulary::Encoding encoding = vocabulary.encode(read_saved("a.txt", "a z </s> <unk> z\n"));
  CHECK(encoding.ids == std::vector<int32_t>{0, 2, 2, 2});
  CHECK(encoding.unknown_tokens == 3);
}

TEST_CASE("With no <unk>, an unknown word is refused with its line", "[data]") {
  CHECK_THROWS_WITH(Vocabulary({"a"}, std::nullopt).encode(read_saved("a.txt", "a a\n\nz a\n")),
                    ContainsSubstring("a.txt:3: \"z\" is not in the model's vocabulary"));
}

TEST_CASE("A vocabulary with a repeat or without its end symbol is refused", "[data]") {
  CHECK_THROWS_AS(Vocabulary({"a", "a"}, std::nullopt), InputError);
  CHECK_THROWS_AS(Vocabulary({"a"}, "</s>"), InputError);
}

}  // namespace
}  // namespace lvzoo::testing
