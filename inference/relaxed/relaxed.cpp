// Biased gradients of the ELBO that differentiate through discrete choices. Scores always come from the discrete
// model with hard samples; the relaxed training objective is not a bound.
//
// gumbel     z = softmax((logits + Gumbel noise) / t), or its two-class form for bits (Jang, Gu and Poole 2017;
//            Maddison, Mnih and Teh 2017). The temperature t decays exponentially to a floor.
// gumbel-st  The hard value of that sample, with the relaxed sample's gradient.
// reinmax    A hard sample z, with the Jacobian 2 J((z + p_t) / 2) - J(p) / 2, where p and p_t are the probabilities
//            at temperatures 1 and t, and J(p) = diag(p) - p p'. It is exact for quadratic objectives at t = 1
//            (Liu et al. 2023).
#include <lvzoo/inference/strategies.h>
#include <lvzoo/models/distributions/concrete.h>

namespace lvzoo::strategies {
namespace {

// Zero, with the gradient of x.
Tensor gradient_of(const Tensor& x) { return x - x.detach(); }

class GumbelSampler : public Sampler {
 public:
  GumbelSampler(Random& random, double temperature, bool hard)
      : Sampler(random), temperature_(temperature), hard_(hard) {}

  Tensor bits(const Tensor& logits, torch::IntArrayRef shape) override {
    const Tensor noisy = logits + random().uniform(shape, logits.options()).logit_(1e-7);
    const Tensor soft = (noisy / temperature_).sigmoid();
    return hard_ ? gradient_of(soft) + (noisy > 0) : soft;
  }

  Tensor category(const Tensor& logits, torch::IntArrayRef shape) override {
    const Tensor soft = Concrete(logits, temperature_).log_sample(random().uniform(shape, logits.options())).exp();
    return hard_ ? gradient_of(soft) + indicators(soft.argmax(-1), shape.back(), soft.options()) : soft;
  }

 private:
  double temperature_;
  bool hard_;
};

class ReinMaxSampler : public Sampler {
 public:
  ReinMaxSampler(Random& random, double temperature) : Sampler(random), temperature_(temperature) {}

  Tensor bits(const Tensor& logits, torch::IntArrayRef shape) override {
    const Tensor z = Sampler::bits(logits, shape);
    const auto through = [&](const Tensor& p) { return p * (1 - p) * gradient_of(logits); };
    return z + 2 * through((z + (logits.detach() / temperature_).sigmoid()) / 2) -
           through(logits.detach().sigmoid()) / 2;
  }

  Tensor category(const Tensor& logits, torch::IntArrayRef shape) override {
    const Tensor z = Sampler::category(logits, shape);
    const Tensor change = gradient_of(logits);
    const auto through = [&](const Tensor& p) { return p * (change - (p * change).sum(-1, /*keepdim=*/true)); };
    return z + 2 * through((z + (logits.detach() / temperature_).softmax(-1)) / 2) -
           through(logits.detach().softmax(-1)) / 2;
  }

 private:
  double temperature_;
};

template <bool kHard>
class Gumbel : public Strategy {
 public:
  explicit Gumbel(const Options& options)
      : samples_(options.integer("samples")),
        first_(options.real("temperature")),
        floor_(std::min(first_, options.real("min-temperature"))),
        decay_(options.real("temperature-decay")) {}

  Objective objective(const Step& step) override {
    GumbelSampler sampler(step.random, std::max(floor_, first_ * std::exp(-decay_ * step.index)), kHard);
    const Scored drawn = draw_and_score(step, samples_, sampler);
    return drawn.with_elbo(drawn.log_weight);
  }

 private:
  int64_t samples_;
  double first_, floor_, decay_;
};

class ReinMax : public Strategy {
 public:
  explicit ReinMax(const Options& options)
      : samples_(options.integer("samples")), temperature_(options.real("temperature")) {}

  Objective objective(const Step& step) override {
    ReinMaxSampler sampler(step.random, temperature_);
    const Scored drawn = draw_and_score(step, samples_, sampler);
    return drawn.with_elbo(drawn.log_weight);
  }

 private:
  int64_t samples_;
  double temperature_;
};

Option temperature_option() { return Option::positive("temperature", 1, "of the relaxation, at the first step"); }

std::vector<Option> gumbel_options() {
  return {samples_option(1), temperature_option(),
          Option::positive("min-temperature", 0.5, "where the temperature stops falling"),
          Option::non_negative("temperature-decay", 1e-3, "fall in log temperature at each step")};
}

}  // namespace

StrategySpec gumbel() {
  return {.name = "gumbel",
          .summary = "Gumbel-softmax relaxation",
          .options = gumbel_options(),
          .make = from_options<Gumbel<false>>,
          .refusal = needs_discrete_latent};
}

StrategySpec gumbel_st() {
  return {.name = "gumbel-st",
          .summary = "hard samples with the Gumbel-softmax gradient",
          .options = gumbel_options(),
          .make = from_options<Gumbel<true>>,
          .refusal = needs_discrete_latent};
}

StrategySpec reinmax() {
  return {.name = "reinmax",
          .summary = "straight-through gradient that is accurate to second order",
          .options = {samples_option(1), temperature_option()},
          .make = from_options<ReinMax>,
          .refusal = needs_discrete_latent};
}

}  // namespace lvzoo::strategies
