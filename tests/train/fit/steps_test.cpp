// What the trainer hands to each step, and what it makes of the gradients, seen by a strategy that only watches.
#include <lvzoo/models/networks/word_decoder.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>

#include <numbers>
#include <set>

#include "tests/support/library.h"
#include "tests/support/tiny.h"

using namespace lvzoo;
using namespace lvzoo::testing;
using Catch::Matchers::WithinAbs;

namespace {

// Its gradient is 1 in every entry of the model's first parameter.
struct Watcher : Strategy {
  explicit Watcher(std::vector<Batch>& seen) : seen(seen) {}
  Objective objective(const Step& step) override {
    seen.push_back(step.batch);
    return {step.model.parameters().front().sum(), torch::zeros({step.batch.size()})};
  }
  std::vector<Batch>& seen;
};

struct Watched : Library {
  Watched() {
    known.add(StrategySpec{
        .name = "watch",
        .make = [this](Model&, const DataShape&, const Options&) { return std::make_shared<Watcher>(seen); },
        .uses_guide = no_guide});
  }
  std::vector<Batch> seen;
};

}  // namespace

TEST_CASE("dynamic binarization draws each pixel afresh at its brightness, and held-out pixels once") {
  Watched lvzoo;
  std::string rows;
  for (int i = 0; i < 1000; ++i) rows += "0,51,204,255\n";
  const std::string grey = lvzoo.write("grey.csv", rows);
  const std::string flags = "--model mixture --inference watch --epochs 2 --batch-size 1000 --holdout 0 --data " + grey;
  lvzoo.train("dynamic", flags + " --binarize dynamic");
  const Tensor brightness = torch::tensor({0.0, 0.2, 0.8, 1.0});
  for (const size_t epoch : {0, 1}) CHECK(distance(lvzoo.seen.at(epoch).x.mean(0), brightness) < 0.04);
  CHECK((lvzoo.seen[0].x * (1 - lvzoo.seen[0].x)).sum().item<double>() == 0);
  // Independent draws disagree with probability 2 p (1 - p).
  CHECK(distance((lvzoo.seen[0].x - lvzoo.seen[1].x).abs().mean(0), 2 * brightness * (1 - brightness)) < 0.05);

  const Json drawn = lvzoo.eval("dynamic", "--data " + grey + " --seed 1");
  CHECK(drawn == lvzoo.eval("dynamic", "--data " + grey + " --seed 2"));
  CHECK_THAT(drawn["nll"].get<double>(), WithinAbs(-2 * (0.2 * std::log(0.2) + 0.8 * std::log(0.8)), 0.08));

  lvzoo.seen.clear();
  lvzoo.train("threshold", flags + " --data-kind bits");
  CHECK(distance(lvzoo.seen.at(1).x.mean(0), brightness.round()) == 0);
}

TEST_CASE("the cosine schedule and the average of the weights have their stated values") {
  constexpr int kSteps = 6;
  Watched lvzoo;
  const auto weight_after = [&](const std::string& flags) {
    lvzoo.train("run",
                "--model mixture --components 1 --inference watch --optimizer sgd --lr 0.1 --epochs 3 --batch-size 2 "
                "--precision float64 --force --data " +
                    lvzoo.write("a.txt", "a\nb\na\nb\n") + " " + flags);
    return Run::open(lvzoo.known, lvzoo / "run").weights().at("model.prior").item<double>();
  };
  double cosine = 0;
  double average = 0;
  for (int step = 0; step < kSteps; ++step) {
    cosine += 0.1 * std::pow(std::cos(std::numbers::pi / 2 * step / kSteps), 2);
    // With --average 0.5, the weights after step t count in proportion to t.
    average += 0.1 * (step + 1) * (step + 1) / (kSteps * (kSteps + 1) / 2.0);
  }
  CHECK_THAT(weight_after("--average 0"), WithinAbs(0.1 * kSteps, 1e-12));
  CHECK_THAT(weight_after("--average 0 --schedule cosine"), WithinAbs(cosine, 1e-12));
  CHECK_THAT(weight_after("--average 0.5"), WithinAbs(average, 1e-12));
}

TEST_CASE("each step gets the dropout rates and a new mask") {
  Watched lvzoo;
  lvzoo.train("run",
              "--model rnnlm-mixture --components 1 --embedding 2 --hidden 2 --inference watch --epochs 2 --dropout "
              "0.1 --word-dropout 0.4 --data " +
                  lvzoo.write("a.txt", "a b\n"));
  CHECK(lvzoo.seen.at(1).dropout.units == 0.1);
  CHECK(lvzoo.seen[1].dropout.words == 0.4);
  CHECK(lvzoo.seen[1].dropout.seed != lvzoo.seen[0].dropout.seed);
}

TEST_CASE("dropout zeroes at its rate, and scales up what it keeps") {
  constexpr int kDraws = 1000;
  constexpr double kRate = 0.25;
  constexpr double kKept = 1 / (1 - kRate);
  torch::manual_seed(1);
  WordDecoder decoder(DataShape::text(kWords, kEnd), {1, 1});
  decoder.to(torch::kDouble);
  perturb(decoder, 1, 1);
  const torch::NoGradGuard no_gradient;
  // With one input and one hidden unit, dropping either is the same as scaling the weights beside it.
  const auto with_scales = [&](double input, double output) {
    WordDecoder scaled(DataShape::text(kWords, kEnd), {1, 1});
    scaled.to(torch::kDouble);
    for (const auto& item : scaled.named_parameters()) {
      const double scale = item.key() == "embedding" ? input : item.key() == "output_weight" ? output : 1;
      item.value().copy_(scale * decoder.named_parameters()[item.key()]);
    }
    return scaled.log_prob(sentences({{kEnd}}), {}).item<double>();
  };
  const auto share = [&](Dropout dropout, double outcome) {
    Batch batch = sentences({{kEnd}});
    int count = 0;
    for (batch.dropout = dropout; batch.dropout.seed < kDraws; ++batch.dropout.seed) {
      count += std::abs(decoder.log_prob(batch, {}).item<double>() - outcome) < 1e-12 ? 1 : 0;
    }
    return count / static_cast<double>(kDraws);
  };
  CHECK_THAT(share({.words = kRate}, with_scales(0, 1)), WithinAbs(kRate, 0.05));
  CHECK_THAT(share({.words = kRate}, with_scales(kKept, 1)), WithinAbs(1 - kRate, 0.05));
  CHECK_THAT(share({.units = kRate}, with_scales(1, 0)), WithinAbs(kRate, 0.05));
  CHECK_THAT(share({.units = kRate}, with_scales(0, kKept)), WithinAbs(kRate * (1 - kRate), 0.05));
  CHECK_THAT(share({.units = kRate}, with_scales(kKept, kKept)), WithinAbs((1 - kRate) * (1 - kRate), 0.05));
}
