// ovis  The score-function gradient of the K-sample bound with the asymptotically optimal control variate (Liévin et
//       al. 2020). With v_k the normalized weights, grad log q(z_k) gets the factor
//         log((1 - 1/K) / (1 - v_k)) / (1 - alpha) - (1 - gamma) (v_k + log(1 - 1/K)).
//       gamma = 0 is unbiased. gamma = 1 drops the term in v_k, which is biased and has less variance when the weights
//       are even. alpha raises the weights to the power 1 - alpha, which gives a Rényi bound between the ELBO, at 1,
//       and the K-sample bound, at 0. During the warm-up, 1 - alpha rises geometrically to 1.
#include <lvzoo/core/option_table.h>
#include <lvzoo/inference/strategies.h>

namespace lvzoo::strategies {
namespace {

struct OvisSettings {
  int64_t samples;
  double gamma, first_alpha, warm_up;
};

OptionTable<OvisSettings> ovis_table() {
  using S = OvisSettings;
  return {
      {&S::samples, samples_option(5, 2)},
      {&S::gamma, "gamma", {{"0", 0}, {"1", 1}}, "0 is unbiased, and 1 has less variance when the weights are even"},
      {&S::first_alpha, Option::share("renyi-alpha", 0.99, "the order of the Rényi bound at the first step")},
      {&S::warm_up, Option::share("renyi-warm-up", 0.25, "share of the budget over which that order falls to 0")}};
}

class Ovis : public Strategy {
 public:
  explicit Ovis(const Options& options) : settings_(ovis_table().parse(options)) {}

  Objective objective(const Step& step) override {
    const Scored drawn = draw_and_score(step, settings_.samples);
    const double power = step.progress < settings_.warm_up
                             ? std::pow(1 - settings_.first_alpha, 1 - step.progress / settings_.warm_up)
                             : 1;
    const Tensor log_share = (power * drawn.log_weight.detach()).log_softmax(0);
    const Tensor own = torch::eye(settings_.samples, log_share.options().dtype(torch::kBool)).unsqueeze(2);
    const Tensor log_rest = log_share.where(~own, -INFINITY).logsumexp(1);  // log(1 - v_k), even where v_k rounds to 1
    const double log_even_rest = std::log1p(-1 / static_cast<double>(settings_.samples));
    const Tensor factor =
        (log_even_rest - log_rest) / power - (1 - settings_.gamma) * (log_share.exp() + log_even_rest);
    return drawn.with_importance_bound((log_share.exp() * drawn.log_p + factor * drawn.log_q).sum(0));
  }
  Target model_target() const override { return {Target::Kind::Bound, settings_.samples}; }

 private:
  OvisSettings settings_;
};

}  // namespace

StrategySpec ovis() {
  return {.name = "ovis",
          .summary = "gradient of the multi-sample bound with an optimal control variate and a Rényi warm-up",
          .options = ovis_table().options(),
          .make = from_options<Ovis>};
}

}  // namespace lvzoo::strategies
