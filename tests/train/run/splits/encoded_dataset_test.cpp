// Mixed columns and inputs, from a Dataset to a Batch.
#include <lvzoo/models/trivial_model.h>
#include <lvzoo/train/run/splits/encoded_dataset.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <numbers>

using namespace lvzoo;

namespace {

// Two sequences, of one step and of three.
Dataset weather() {
  Dataset data{
      .name = "weather", .modality = sequences_of(ValueKind::Mixed), .lines = {2, 3}, .width = 3, .offsets = {0, 1, 4}};
  data.columns = {{ValueKind::Real, {1, 3, NAN, 2}},
                  {ValueKind::Class, {0, 1, 1, 1}, {"sun", "rain"}},
                  {ValueKind::Count, {4, 0, 2, 2}}};
  data.inputs = {{"height", "coast"},
                 {{ValueKind::Real, {5, 6, 7, 8}}, {ValueKind::Class, {0, 1, 2, 0}, {"west", "east", "none"}}}};
  return data;
}

Vocabulary names_of(const Dataset& data) {
  Vocabulary vocabulary;
  vocabulary.names = Names::of(data);
  return vocabulary;
}

}  // namespace

TEST_CASE("each group of mixed columns comes in its own type, and inputs follow their rows") {
  const EncodedDataset examples(weather(), names_of(weather()));
  const DataShape shape = examples.shape();
  const Batch batch = examples.batch(Rows{1, 0}, torch::kFloat);
  REQUIRE(shape.groups.size() == 3);
  // The levels are <unk>, rain and sun; and east, none and west.
  CHECK(batch.group(shape.groups[2], torch::kFloat).x.flatten().equal(torch::tensor({1, 1, 1, 2, 0, 0})));
  CHECK(batch.inputs[0].equal(torch::tensor({{6.0, 0.0, 0.0}, {7.0, 1.0, 0.0}, {8.0, 0.0, 1.0}}, torch::kDouble)));
  CHECK(batch.select(torch::tensor({1})).inputs.equal(torch::tensor({{{5.0, 0.0, 1.0}}}, torch::kDouble)));
  CHECK(known_shape(shape.modality, 3, names_of(weather())).inputs() == shape.inputs());

  const double normal = -1.5 / 2 - std::log(2 * std::numbers::pi * 2 / 3) / 2,
               poisson = 4 * std::log(2) - 2 - std::log(24);
  CHECK_THAT(trivial_log_prob(shape, trivial_parameters(shape), batch)[1].item<double>(),
             Catch::Matchers::WithinAbs(normal + std::log(2.0 / 7) + poisson, 1e-6));
}

TEST_CASE("inputs are part of the data, and a level of one that training never saw is refused") {
  Dataset other = weather();
  other.inputs.columns[1].levels[2] = "south";
  CHECK(other.hash() != weather().hash());
  CHECK(other.select(Rows{1}).inputs.columns[0].cells == std::vector<double>{6, 7, 8});
  CHECK_THROWS_WITH(EncodedDataset(other, names_of(weather())),
                    Catch::Matchers::ContainsSubstring("weather:3: \"south\""));
}
