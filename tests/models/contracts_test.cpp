// What users are told when their own model or estimator breaks its contract.
#include <lvzoo/core/error.h>
#include <lvzoo/models/belief_nets/sbn.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_exception.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "tests/support/library.h"
#include "tests/support/tiny.h"

using namespace lvzoo;
using namespace lvzoo::testing;
using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::MessageMatches;

namespace {

enum class Fault {
  None,
  UnsummedLikelihood,
  SummedLikelihood,
  OneLayerDream,
  OneLayerDraw,
  NoFigure,
  MeanFigure,
  Detached,
  NoGuide
};

struct FaultyNet : Sbn {
  FaultyNet(const DataShape& data, Fault fault) : Sbn(data, {3, 2}), fault(fault) {}

  Tensor log_likelihood(const Batch& batch, const Latents& z) const override {
    const Tensor right = Sbn::log_likelihood(batch, z);
    if (fault == Fault::SummedLikelihood) return right.sum();
    return fault == Fault::UnsummedLikelihood ? right.unsqueeze(2).expand({-1, -1, data().size}) : right;
  }
  Simulation simulate(int64_t count, Random& random, const SimulationSettings& settings) const override {
    Simulation simulation = Sbn::simulate(count, random, settings);
    if (fault == Fault::OneLayerDream) simulation.z.pop_back();
    return simulation;
  }

  Fault fault;
};

struct FaultyEstimator : Strategy {
  explicit FaultyEstimator(Fault fault) : fault(fault) {}

  Objective objective(const Step& step) override {
    const Scored drawn = draw_and_score(step, 2);
    if (fault == Fault::OneLayerDraw) score(step, drawn.q, {{drawn.z.front()}, drawn.guide_terms});
    if (fault == Fault::NoFigure) return {drawn.log_p};
    if (fault == Fault::MeanFigure) return {drawn.log_p, drawn.true_log_weight.mean()};
    return drawn.with_elbo(fault == Fault::Detached ? drawn.log_p.detach() : drawn.log_p);
  }

  Fault fault;
};

struct ChainOverBits : Model {
  explicit ChainOverBits(const DataShape& data) : Model(data, {LatentKind::Chains, {1, 2}}) {}
  Terms log_prior(const Batch& /*batch*/, const Latents& /*z*/) const override { return {}; }
  Tensor log_likelihood(const Batch& /*batch*/, const Latents& /*z*/) const override { return {}; }
  Simulation simulate(int64_t /*count*/, Random& /*random*/, const SimulationSettings& /*settings*/) const override {
    return {};
  }
};

Json train_with(Fault fault) {
  Library lvzoo;
  lvzoo.known.add(ModelSpec{
      .name = "faulty-net", .modalities = {Modality::Bits}, .make = [=](const DataShape& data, const Options&) {
        return std::make_shared<FaultyNet>(data, fault);
      }});
  lvzoo.known.add(StrategySpec{
      .name = "faulty",
      .make = [=](Model&, const DataShape&, const Options&) { return std::make_shared<FaultyEstimator>(fault); },
      .uses_guide = [=](const Options&) { return fault != Fault::NoGuide; }});
  return lvzoo.train("run", std::string("--model faulty-net --data bars --epochs 1 --batch-size 500 --inference ") +
                                (fault == Fault::OneLayerDream ? "wake-sleep" : "faulty"));
}

}  // namespace

TEST_CASE("a broken contract is named, and a kept one trains") {
  const auto [fault, message] = GENERATE(table<Fault, std::string>({
      {Fault::UnsummedLikelihood, "log_likelihood has the shape [2, 500, 25], and should be [samples, batch]"},
      {Fault::SummedLikelihood, "log_likelihood has the shape [], and should be [samples, batch]"},
      {Fault::OneLayerDream, "the z from the model's simulate has the wrong shape"},
      {Fault::OneLayerDraw, "it holds 1 tensor(s), and the latent has 2 layer(s)"},
      {Fault::NoFigure, "Objective::value"},
      {Fault::MeanFigure, "one value for each of 500 examples"},
      {Fault::Detached, "depends on no parameter"},
      {Fault::NoGuide, "uses_guide"},
  }));
  CHECK_THROWS_MATCHES(train_with(fault), ContractError, MessageMatches(ContainsSubstring(message)));
  CHECK(train_with(Fault::None)["status"] == "ok");
}

TEST_CASE("a belief net and its guide refuse a z of the wrong shape") {
  const Run run = tiny_run("sbn", "rws");
  const Batch batch = tiny_batch(*run.model);
  const Tensor layer = torch::zeros({1, 3, 2}, torch::kDouble);
  CHECK_THROWS_AS(run.model->log_prior(batch, {layer}), ContractError);
  CHECK_THROWS_AS(run.guide->forward(batch)->log_prob({layer}), ContractError);
  CHECK_THROWS_WITH(run.model->log_joint(batch, {layer, layer}), ContainsSubstring("layer 1 is [1, 3, 2]"));
}

TEST_CASE("a latent that does not suit the data is refused with the reason") {
  Library lvzoo;
  lvzoo.known.add(ModelSpec{
      .name = "mismatched", .modalities = {Modality::Bits}, .make = [](const DataShape& data, const Options&) {
        return std::make_shared<ChainOverBits>(data);
      }});
  for (const StrategySpec& strategy : lvzoo.known.strategies())
    CHECK(refusal(lvzoo.known, "mismatched", strategy.name, {}));
  for (const std::string inference : {"rws", "all"}) {
    CHECK_THROWS_WITH(lvzoo.train("run", "--model mismatched --data bars --inference " + inference),
                      ContainsSubstring("chains of states, which need sequences"));
  }
  CHECK_THROWS_AS(lvzoo.known.add(StrategySpec{.name = "unmade"}), ContractError);
}
