#include <lvzoo/train/scoring/labels/label_scores.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>

using namespace lvzoo;
using Catch::Matchers::WithinAbs;

TEST_CASE("clustering scores equal brute force and a worked example") {
  ContingencyTable example;
  for (const auto& [cluster, label] : {std::pair(0, 0), {0, 0}, {1, 1}, {2, 1}, {2, -1}}) example.add(cluster, label);
  CHECK(example.many_to_one() == 1);
  CHECK(example.one_to_one() == 0.75);
  CHECK_THAT(example.v_measure(), WithinAbs(0.8, 1e-12));

  Random random(2);
  for (int trial = 0; trial < 50; ++trial) {
    ContingencyTable table;
    std::array<std::array<int, 5>, 5> counts{};
    for (int i = 0; i < 40; ++i) {
      const auto cluster = static_cast<int64_t>(random.next() % (trial % 2 == 0 ? 5 : 3));
      const auto label = static_cast<int64_t>(random.next() % 4);
      table.add(cluster, label);
      ++counts[cluster][label];
    }
    std::array order{0, 1, 2, 3, 4};
    int best = 0;
    do {
      int sum = 0;
      for (int cluster = 0; cluster < 5; ++cluster) sum += counts[cluster][order[cluster]];
      best = std::max(best, sum);
    } while (std::ranges::next_permutation(order).found);
    CHECK(table.one_to_one() == best / 40.0);
  }
}

TEST_CASE("bracket F1 pools its counts over the corpus, and ignores single words and whole sentences") {
  Dataset data;
  data.offsets = {0, 4, 7};
  data.tags.ids = {0, 1, 0, 1, 0, 0, 1};
  data.brackets = {{{0, 4}, {0, 2}, {2, 4}}, {{0, 3}}};  // ((a b) (c d)), and a flat (a b c)
  // Both are parsed as branching right: (a (b (c d))) and (a (b c)).
  const Tensor parses =
      torch::tensor({{{0, 4, 0}, {0, 1, 1}, {1, 4, 0}, {1, 2, 2}, {2, 4, 0}, {2, 3, 1}, {3, 4, 2}},
                     {{0, 3, 0}, {0, 1, 1}, {1, 3, 0}, {1, 2, 2}, {2, 3, 2}, {-1, -1, -1}, {-1, -1, -1}}});
  LabelScores labels(data, {LatentKind::Tree, {3}});
  labels.add({0, 1}, parses);
  Score score;
  labels.add_to(score);
  const double precision = 1.0 / 3;
  const double recall = 1.0 / 2;
  CHECK_THAT(score.bracket_f1.value(), WithinAbs(2 * precision * recall / (precision + recall), 1e-12));
  CHECK_THAT(score.sentence_f1.value(), WithinAbs((0.5 + 0) / 2, 1e-12));
  CHECK(score.right_branching_f1 == score.sentence_f1);
  CHECK(score.right_branching_bracket_f1 == score.bracket_f1);
  CHECK_THAT(score.many_to_one.value(), WithinAbs(6.0 / 7, 1e-12));
}
