#include <lvzoo/core/kernels/structures/tree.h>

#include "twin.h"

namespace lvzoo::kernels::testing {
namespace {

// Random potentials in the order of TreePotentials.
Tensors random_grammar(int64_t branching, int64_t symbols, const Tensor& lengths, bool by_example, bool with_phrases) {
  const int64_t sentences = lengths.size(0), words = lengths.max().item<int64_t>();
  Tensors potentials{torch::randn({sentences, symbols}), torch::randn({sentences, branching, symbols, symbols}) - 3,
                     2 * torch::randn({sentences, words, symbols}) - 5};
  if (!by_example) potentials = {potentials[0][0], potentials[1][0], potentials[2]};
  if (with_phrases) potentials.push_back(3 * torch::randn({sentences, words, words, branching}) + 100);
  return potentials;
}

TreePotentials as_potentials(const Tensors& in, const Tensor& lengths) {
  return {in[0], in[1], in[2], in.size() > 3 ? in[3] : Tensor(), lengths};
}

void check_inside(const Tensors& potentials, const Tensor& lengths) {
  check_against_twin(
      [&](const Tensors& in) { return inside(as_potentials(in, lengths), false).log_partition; },
      [&](const Tensors& in) { return plain::inside_in_logs(as_potentials(in, lengths), false).log_partition; },
      potentials);
}

}  // namespace

TEST_CASE("the fused inside algorithm agrees with its twin on ragged batches", "[kernels]") {
  torch::manual_seed(1);
  const Tensor lengths = torch::tensor({9, 1, 2, 3, 4, 5, 11});
  for (const auto& [branching, symbols] : {std::pair<int64_t, int64_t>{1, 1}, {3, 3}, {2, 7}, {16, 17}, {19, 40}}) {
    for (const bool by_example : {false, true}) {
      CAPTURE(branching, symbols, by_example);
      check_inside(random_grammar(branching, symbols, lengths, by_example, /*with_phrases=*/false), lengths);
      check_inside(random_grammar(branching, symbols, lengths, by_example, /*with_phrases=*/true), lengths);
    }
  }
}

TEST_CASE("the fused inside algorithm keeps its range over a long sentence", "[kernels]") {
  torch::manual_seed(2);
  const Tensor lengths = torch::tensor({70});
  Tensors potentials = random_grammar(3, 5, lengths, false, false);
  potentials[1] -= 10;
  check_inside(potentials, lengths);
}

TEST_CASE("a sentence with no tree gives -inf and no counts, and NaN is passed on", "[kernels]") {
  torch::manual_seed(3);
  const Tensor lengths = torch::tensor({6, 6, 5});
  Tensors potentials = random_grammar(4, 6, lengths, false, true);
  for (Tensor& potential : potentials) potential.masked_fill_(torch::rand_like(potential) < 0.2, -infinity);
  potentials[2][1][3] = -infinity;
  potentials[3][0][1][3] = -infinity;
  check_inside(potentials, lengths);
  const Tensor found = inside(as_potentials(potentials, lengths), false).log_partition;
  CHECK(found.isfinite().equal(torch::tensor({true, false, true})));
  potentials[2][2][0][0] = NAN;
  CHECK(inside(as_potentials(potentials, lengths), false).log_partition[2].isnan().item<bool>());
  CHECK_THROWS(inside(as_potentials(potentials, torch::tensor({6, 7, 5})), false));
}

TEST_CASE("the plain pass in float32 is right about every sentence that it does not give up", "[kernels]") {
  torch::manual_seed(5);
  const Tensor lengths = torch::randint(1, 9, {200});
  Tensors potentials = random_grammar(3, 5, lengths, /*by_example=*/true, /*with_phrases=*/true);
  const Tensor sharpness = 40 * torch::rand({200}).square();
  for (const Tensor& potential : potentials) potential.movedim(0, -1).mul_(sharpness);
  const Tensor scaled = plain::scaled_inside(factors_of(as_potentials(potentials, lengths)), false).log_partition;
  const Tensor truth = plain::inside_in_logs(as_potentials(potentials, lengths), false).log_partition;
  const Tensor trusted = scaled.isfinite();
  CHECK((trusted.sum().item<int64_t>() > 50 && trusted.sum().item<int64_t>() < 170));
  CHECK(scaled.index({trusted}).allclose(truth.index({trusted}), 1e-5, 1e-4));
}

TEST_CASE("the fused chart and second derivatives are the twin's", "[kernels]") {
  torch::manual_seed(4);
  const Tensor lengths = torch::tensor({7, 7});
  const Tensors potentials = random_grammar(3, 5, lengths, false, true);
  const TreePotentials single = as_potentials(potentials, lengths);
  const Tensor expected = plain::scaled_inside(factors_of(single), true).chart.to(torch::kDouble);
  CHECK(error_of(inside(single, true).chart, expected) < 1e-6);

  const Function counts = [&](const Tensors& in) {
    const Tensor total = inside(as_potentials(in, lengths), false).log_partition.sum();
    return torch::autograd::grad({total}, {in[1]}, {}, /*retain_graph=*/true, /*create_graph=*/true)[0];
  };
  const Tensors actual = value_and_gradients(counts, potentials, torch::kFloat);
  const Tensors precise = value_and_gradients(counts, potentials, torch::kDouble);
  for (size_t i = 0; i < actual.size(); ++i) CHECK(error_of(actual[i], precise[i]) < 1e-4);
}

}  // namespace lvzoo::kernels::testing
