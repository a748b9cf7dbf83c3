#include <lvzoo/train/data/built_in/built_in.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>

#include <cmath>
#include <map>

#include "tests/train/data/reading.h"

namespace lvzoo::testing {
namespace {

using Catch::Matchers::WithinAbs;

// The net as docs/data.md states it, with no shortcuts.
double probability_of_bars_picture(const uint8_t* pixels) {
  double total = 0;
  for (int bars = 0; bars < 1024; ++bars) {
    double joint = 1;
    for (int bar = 0; bar < 10; ++bar) joint *= bars >> bar & 1 ? 0.2 : 0.8;
    for (int pixel = 0; pixel < 25; ++pixel) {
      const double logit = -4 + 8 * (bars >> (pixel / 5) & 1) + 8 * (bars >> (5 + pixel % 5) & 1);
      joint /= 1 + std::exp(pixels[pixel] != 0 ? -logit : logit);
    }
    total += joint;
  }
  return total;
}

TEST_CASE("Built-in sets are the same on every machine", "[data]") {
  const auto [name, split, size, hash] = GENERATE(table<std::string, Split, int64_t, std::string>({
      {"digits", Split::Train, 1200, "c3a2415eef0f621a"},
      {"digits", Split::Valid, 250, "400101117dbc38ce"},
      {"digits", Split::Test, 347, "d8d2667413329e9e"},
      {"bars", Split::Train, 2000, "8f9c1d4e24d5fb87"},
      {"bars", Split::Valid, 500, "b2c74d1177024a48"},
      {"bars", Split::Test, 500, "edaa697d978c5c48"},
      {"sentences", Split::Train, 2000, "58add5ba32a163c0"},
      {"sentences", Split::Valid, 300, "2b3d4310cf769682"},
      {"sentences", Split::Test, 300, "7dc50cc0611c315b"},
  }));
  CHECK(is_built_in(name));
  const Dataset data = read_dataset(name, {}, split);
  CHECK(data.name == name);
  CHECK(data.size() == size);
  CHECK(data.hash() == hash);
}

TEST_CASE("Built-in sets refuse a model that does not fit them", "[data]") {
  CHECK_FALSE(is_built_in("./digits"));
  CHECK_THROWS_AS(read_dataset("digits", expecting(Modality::Text)), InputError);
  CHECK_THROWS_AS(read_dataset("sentences", expecting(Modality::Bits)), InputError);
  ReadOptions options;
  options.width = 64;
  CHECK(read_dataset("digits", options).image_width == 8);
  CHECK_THROWS_AS(read_dataset("bars", options), InputError);
}

TEST_CASE("The true likelihood of bars is that of its belief net", "[data]") {
  const Dataset data = read_dataset("bars", {}, Split::Test);
  double nll = 0;
  for (int64_t i = 0; i < data.size(); ++i) nll -= std::log(probability_of_bars_picture(&data.levels[25 * i]));
  CHECK_THAT(data.true_nll.value(), WithinAbs(nll / data.size(), 1e-9));
}

TEST_CASE("The grammar gives each sentence one analysis, and draws it as often as it claims", "[data]") {
  constexpr int draws = 40000;
  std::mt19937_64 random(1);
  std::map<std::vector<std::string>, std::pair<DrawnSentence, int>> seen;
  int second_analyses = 0;
  for (int i = 0; i < draws; ++i) {
    const DrawnSentence drawn = draw_sentence(random);
    auto& [first, count] = seen.try_emplace(drawn.words, drawn, 0).first->second;
    ++count;
    second_analyses += first.topic != drawn.topic || first.tags != drawn.tags || first.brackets != drawn.brackets;
  }
  CHECK(second_analyses == 0);
  int checked = 0;
  for (const auto& [words, entry] : seen) {
    const double expected = draws * std::exp(entry.first.log_prob);
    if (expected < 25) continue;
    CHECK_THAT(entry.second, WithinAbs(expected, 4 * std::sqrt(expected)));
    ++checked;
  }
  CHECK(checked >= 20);
}

TEST_CASE("Built-in sentences come with topics, tags and binary trees", "[data]") {
  const Dataset data = read_dataset("sentences", {}, Split::Test);
  CHECK(data.labels.names.size() == 4);
  CHECK(data.tags.ids.size() == data.tokens.size());
  CHECK(data.true_nll.value() > 0);
  for (int64_t i = 0; i < data.size(); ++i) {
    REQUIRE(std::ssize(data.brackets.at(i)) == data.length(i) - 1);
    REQUIRE(data.brackets[i].back() == std::pair<int32_t, int32_t>(0, data.length(i)));
  }

  ReadOptions characters;
  characters.characters = true;
  const Dataset spelled = read_dataset("sentences", characters, Split::Test);
  CHECK(spelled.tags.ids.size() == spelled.tokens.size());
  CHECK(spelled.brackets.empty());
  CHECK_FALSE(spelled.true_nll);
}

}  // namespace
}  // namespace lvzoo::testing
