// Every model at its own sizes and rates, on data of shapes that nothing was tuned for.
#include <lvzoo/models/grammars/grammar_model.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <fmt/format.h>

#include "tests/support/library.h"
#include "tests/support/tiny.h"

using namespace lvzoo;
using namespace lvzoo::testing;

namespace {

// Each has one of two topics, whose words alternate between two classes.
std::string documents(int count, int length, Random& random) {
  std::string text;
  for (int document = 0; document < count; ++document) {
    for (int i = 0; i < length; ++i)
      text += fmt::format("w{} ", 4 * static_cast<int>(std::pow(4, random.unit())) + 2 * (document % 2) + i % 2);
    text += '\n';
  }
  return text;
}

std::string rare_words(int count) {
  std::string text;
  for (int word = 1; word <= count; ++word) text += fmt::format("rare{}{}", word, word % 20 == 0 ? '\n' : ' ');
  return text;
}

std::string wide_rows(int count, int width, Random& random) {
  std::string text;
  for (int row = 0; row < count; ++row) {
    for (int i = 0; i < width; ++i) text += random.unit() < (i % 3 == row % 3 ? 0.7 : 0.05) ? "1 " : "0 ";
    text += '\n';
  }
  return text;
}

}  // namespace

TEST_CASE("every model beats the trivial one on long documents, large vocabularies and wide rows") {
  const std::string model = GENERATE(from_range(model_names()));
  const ModelSpec& spec = registry().model(model);
  const std::string inference =
      !refusal(registry(), model, "em", {}) && spec.read_tables && model != "sbn" && model != "factorial-hmm" ? "em"
      : !refusal(registry(), model, "exact", {})                                                              ? "exact"
      : !refusal(registry(), model, "reparam", {}) ? "reparam"
                                                   : "rws";
  Library lvzoo;
  const auto check = [&](const std::string& shape, const std::string& train, const std::string& valid) {
    CAPTURE(model, inference, shape);
    const Json result = lvzoo.train(
        shape,
        fmt::format("--model {} --inference {} --data {} --valid {} --steps {} --log-every 50 --eval-samples 5{}",
                    model, inference, lvzoo.write("train.txt", train), lvzoo.write("valid.txt", valid),
                    inference == "em" ? 20 : 100,
                    inference == "reparam" || inference == "rws" ? " --evaluator importance" : ""));
    REQUIRE(result["status"] == "ok");
    CHECK(result["valid"]["nll"].get<double>() < 0.98 * result["valid"]["baseline_nll"].get<double>());
  };
  Random random(1);
  if (std::ranges::count(spec.modalities, Modality::Bits) > 0)
    check("wide", wide_rows(200, 3000, random), wide_rows(10, 3000, random));
  if (std::ranges::count(spec.modalities, Modality::Text) == 0) return;
  const std::string short_ones = documents(1600, 6, random), valid = documents(10, 6, random);
  check("vocabulary", short_ones + rare_words(3000), valid);
  // A grammar leaves long sentences out of training, and its time to score one is cubic.
  check("long", short_ones + documents(2, 2000, random),
        valid + documents(1, model.ends_with("pcfg") ? 6 : 1000, random));
}
