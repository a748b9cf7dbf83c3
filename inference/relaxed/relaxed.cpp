// Biased gradients of the ELBO that differentiate through discrete choices. Scores always come from the discrete
// model with hard samples; the relaxed training objective is not a bound.
//
// gumbel     z = softmax((logits + Gumbel noise) / t), or its two-class form for bits (Jang, Gu and Poole 2017;
//            Maddison, Mnih and Teh 2017). The temperature t decays exponentially to a floor.
//            --relaxed-kl chooses what stands for the KL term:
//              masses    log q(z) - log p(z), the discrete log-masses at the soft z. The default, and in neither paper.
//              analytic  the KL between the discrete q and prior, in closed form (Jang et al.).
//              concrete  log q(y) - log p(y), the densities of the relaxed sample under q and under the prior relaxed
//                        at the same temperature (Maddison et al.). This is the ELBO of a relaxed model.
// gumbel-st  The hard value of that sample, with the relaxed sample's gradient.
// reinmax    A hard sample z, with the Jacobian 2 J((z + p_t) / 2) - J(p) / 2, where p and p_t are the probabilities
//            at temperatures 1 and t, and J(p) = diag(p) - p p'. It is exact for quadratic objectives at t = 1
//            (Liu et al. 2023).
#include <lvzoo/core/error.h>
#include <lvzoo/core/option_table.h>
#include <lvzoo/inference/strategies.h>
#include <lvzoo/models/distributions/concrete.h>

namespace lvzoo::strategies {
namespace {

enum class RelaxedKl { Masses, Analytic, Concrete };

struct GumbelSettings {
  int64_t samples;
  double temperature, min_temperature, temperature_decay;
  RelaxedKl kl;
};

class GumbelSampler : public Sampler {
 public:
  GumbelSampler(Random& random, double temperature, bool hard)
      : Sampler(random), temperature_(temperature), hard_(hard) {}

  Tensor bits(const Tensor& logits, torch::IntArrayRef shape) override {
    const Tensor noisy = logits + random().uniform(shape, logits.options()).logit_(1e-7);
    // The density of y = noisy / t is that of the logistic noise, t y - logits, times t.
    sites_.push_back(
        {logits, [noisy, t = temperature_](const Tensor& location) {
           return (std::log(t) + torch::log_sigmoid(noisy - location) + torch::log_sigmoid(location - noisy)).sum(-1);
         }});
    const Tensor soft = (noisy / temperature_).sigmoid();
    return hard_ ? gradient_of(soft) + (noisy > 0) : soft;
  }

  Tensor category(const Tensor& logits, torch::IntArrayRef shape) override {
    const Tensor log_soft = Concrete(logits, temperature_).log_sample(random().uniform(shape, logits.options()));
    sites_.push_back({logits, [log_soft, t = temperature_](const Tensor& location) {
                        return sum_by_example(Concrete(location, t).log_density(log_soft));
                      }});
    const Tensor soft = log_soft.exp();
    return hard_ ? gradient_of(soft) + indicators(soft.argmax(-1), shape.back(), soft.options()) : soft;
  }

  // log q - log p of the relaxed samples drawn so far, [S, B], given the prior's logits for each.
  Tensor log_density_ratio(const std::vector<Tensor>& prior_logits) const {
    if (prior_logits.size() != sites_.size())
      throw ContractError("--relaxed-kl concrete needs q to draw once for each of the model's prior_logits");
    Terms terms;
    for (size_t i = 0; i < sites_.size(); ++i)
      terms.push_back(sites_[i].log_density(sites_[i].logits) - sites_[i].log_density(prior_logits[i]));
    return total(terms);
  }

 private:
  struct Site {
    Tensor logits;
    std::function<Tensor(const Tensor& logits)> log_density;  // of the sample that was drawn here
  };

  double temperature_;
  bool hard_;
  std::vector<Site> sites_;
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

class Gumbel : public Strategy {
 public:
  Gumbel(const GumbelSettings& settings, bool hard) : settings_(settings), hard_(hard) {}

  Objective objective(const Step& step) override {
    const double cooled = settings_.temperature * std::exp(-settings_.temperature_decay * step.index);
    GumbelSampler sampler(step.random, std::max(std::min(settings_.temperature, settings_.min_temperature), cooled),
                          hard_);
    const Scored drawn = draw_and_score(step, settings_.samples, sampler);
    if (settings_.kl == RelaxedKl::Masses) return drawn.with_elbo(drawn.log_weight);
    const Tensor kl = settings_.kl == RelaxedKl::Analytic ? analytic_kl(step.model, *drawn.q).sum(1)
                                                          : sampler.log_density_ratio(step.model.prior_logits(drawn.z));
    return drawn.with_elbo(drawn.model_terms.front() - step.kl_weight * kl);
  }

 private:
  GumbelSettings settings_;
  bool hard_;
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

OptionTable<GumbelSettings> gumbel_table() {
  using S = GumbelSettings;
  return {
      {&S::samples, samples_option(1)},
      {&S::temperature, temperature_option(1)},
      {&S::min_temperature, Option::positive("min-temperature", 0.5, "where the temperature stops falling")},
      {&S::temperature_decay, Option::non_negative("temperature-decay", 1e-3, "fall in log temperature at each step")},
      {&S::kl,
       "relaxed-kl",
       {{"masses", RelaxedKl::Masses}, {"analytic", RelaxedKl::Analytic}, {"concrete", RelaxedKl::Concrete}},
       "the KL term: discrete log-masses at the soft sample, the closed form, or Concrete densities"}};
}

bool gives_prior_logits(const Model& model) {
  Random random(0);
  return model.can_simulate() && !model.prior_logits(model.checked_simulate(1, random, {.max_length = 1}).z).empty();
}

StrategySpec gumbel_spec(std::string name, std::string summary, bool hard) {
  return {
      .name = std::move(name),
      .summary = std::move(summary),
      .options = gumbel_table().options(),
      .make = [hard](Model&, const DataShape&,
                     const Options& options) { return std::make_shared<Gumbel>(gumbel_table().parse(options), hard); },
      .refusal = [hard](const Model& model, const Options& options) -> Refusal {
        if (const auto reason = needs_discrete_latent(model, options)) return reason;
        if (gumbel_table().parse(options).kl != RelaxedKl::Concrete) return std::nullopt;
        if (hard) return "hard samples have no Concrete density; use gumbel";
        if (gives_prior_logits(model)) return std::nullopt;
        return "--relaxed-kl concrete needs the prior's logits, which this model does not give";
      },
      .needs_analytic_kl =
          [](const Options& options) { return gumbel_table().parse(options).kl == RelaxedKl::Analytic; }};
}

}  // namespace

StrategySpec gumbel() { return gumbel_spec("gumbel", "Gumbel-softmax relaxation", /*hard=*/false); }

StrategySpec gumbel_st() {
  return gumbel_spec("gumbel-st", "hard samples with the Gumbel-softmax gradient", /*hard=*/true);
}

StrategySpec reinmax() {
  return {.name = "reinmax",
          .summary = "straight-through gradient that is accurate to second order",
          .options = {samples_option(1), temperature_option(1)},
          .make = from_options<ReinMax>,
          .refusal = needs_discrete_latent};
}

}  // namespace lvzoo::strategies
