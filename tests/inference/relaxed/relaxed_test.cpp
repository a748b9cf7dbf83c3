// Relaxed gradients of one bit, against quadrature over its logistic noise.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "tests/support/tiny.h"

using namespace lvzoo;
using namespace lvzoo::testing;

namespace {

constexpr double kCool = 0.6;

// A belief net with one hidden unit, written out, and its relaxed sample at evenly spaced quantiles of the noise.
struct OneBit {
  explicit OneBit(const std::string& entry)
      : run(tiny_run("sbn", entry + ":samples=400000:temperature=0.6", {{"layers", "1"}})),
        one(row_of(tiny_batch(*run.model), 0)) {
    const Tensor quantiles = (torch::arange(20'000, torch::kDouble) + 0.5) / 20'000;
    logit = run.guide->encode(one).squeeze();
    prior_logit = run.weights().at("model.layer1.bias").squeeze();
    noisy = logit + quantiles.logit();
  }

  static Tensor log_mass(const Tensor& logit, const Tensor& z) {
    return z * torch::log_sigmoid(logit) + (1 - z) * torch::log_sigmoid(-logit);
  }
  Tensor log_likelihood(const Tensor& z) const {
    const NamedTensors weights = run.weights();
    return log_mass((z.unsqueeze(1) - 0.5) * weights.at("model.layer0.weight").t() + weights.at("model.layer0.bias"),
                    one.x)
        .sum(1);
  }
  // The distance of the strategy's gradient from that of the mean of `objective`, relative to the latter.
  double miss(const Tensor& objective) const {
    Random random(5);
    const Tensor truth = gradient(objective, model_and_guide(run));
    const Tensor surrogate = run.strategy->objective({*run.model, run.guide.get(), one, random}).surrogate;
    return ((gradient(surrogate, model_and_guide(run)) - truth).norm() / truth.norm()).item<double>();
  }

  Run run;
  Batch one;
  Tensor logit, prior_logit, noisy;
};

}  // namespace

TEST_CASE("the Gumbel relaxation of a bit has the gradient of its formula") {
  const bool straight_through = GENERATE(false, true);
  const auto miss = [&](double temperature) {
    const OneBit bit(straight_through ? "gumbel-st" : "gumbel");
    const Tensor soft = (bit.noisy / temperature).sigmoid();
    const Tensor z = straight_through ? soft - soft.detach() + (bit.noisy > 0) : soft;
    return bit.miss(bit.log_likelihood(z) + OneBit::log_mass(bit.prior_logit, z) - OneBit::log_mass(bit.logit, z));
  };
  CHECK(miss(kCool) < 0.005);
  CHECK(miss(3) > 0.02);
}

TEST_CASE("the analytic and the Concrete KL terms have the gradients of their formulas") {
  const OneBit analytic("gumbel:relaxed-kl=analytic");
  const Tensor on = analytic.logit.sigmoid();
  const Tensor kl = OneBit::log_mass(analytic.logit, on) - OneBit::log_mass(analytic.prior_logit, on);
  CHECK(analytic.miss(analytic.log_likelihood((analytic.noisy / kCool).sigmoid()) - kl) < 0.005);

  // The density of z itself (Maddison, Mnih and Teh 2017, appendix B), whose Jacobian cancels in the ratio.
  const OneBit concrete("gumbel:relaxed-kl=concrete");
  const Tensor z = (concrete.noisy / kCool).sigmoid();
  const auto log_density = [&](const Tensor& logit) {
    return (kCool * logit.exp() * (z * (1 - z)).pow(-kCool - 1) /
            (logit.exp() * z.pow(-kCool) + (1 - z).pow(-kCool)).square())
        .log();
  };
  CHECK(concrete.miss(concrete.log_likelihood(z) + log_density(concrete.prior_logit) - log_density(concrete.logit)) <
        0.005);
}

TEST_CASE("the ratio of the Concrete densities averages to 1, in deep nets and for a category") {
  // E_q[p(y) / q(y)] = 1 only if both are normalized densities of the same y, layer by layer.
  const std::string model = GENERATE("sbn", "mixture");
  const Run run =
      tiny_run(model, "gumbel:relaxed-kl=concrete:samples=400000:temperature=0.6", {{"autoregressive", "true"}});
  const Batch one = row_of(tiny_batch(*run.model), 0);
  const auto surrogate = [&](double kl_weight) {
    Random random(6);
    return run.strategy->objective({*run.model, run.guide.get(), one, random, 0, 0, kl_weight}).surrogate;
  };
  const Tensor log_ratio = surrogate(1) - surrogate(0);
  CHECK(std::abs(log_ratio.exp().mean().item<double>() - 1) < 0.02);
  CHECK(log_ratio.mean().item<double>() < -0.02);
}

TEST_CASE("a relaxed KL term is refused where it has no meaning") {
  CHECK(refusal(registry(), "sbn", "gumbel:relaxed-kl=analytic", {{"layers", "3,2"}}));
  CHECK(refusal(registry(), "sbn", "gumbel-st:relaxed-kl=concrete", {}));
  CHECK(refusal(registry(), "hmm", "gumbel:relaxed-kl=concrete", {}));
  CHECK_FALSE(refusal(registry(), "mixture", "gumbel-st:relaxed-kl=analytic", {}));
}
