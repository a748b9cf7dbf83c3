// tvo  The thermodynamic variational objective (Masrani, Le and Wood 2019). With f = log p(x, z) - log q(z | x) and
//      pi_b proportional to q exp(b f), log p(x) is the integral of E_pi_b[f] from b = 0 to 1, and a left Riemann sum
//      is a lower bound. Each term has the gradient E[grad f] + Cov[f, grad (log q + b f)], which is estimated by
//      weighting one set of samples from q, and so with a bias. The powers b after 0 rise geometrically to 1.
#include <lvzoo/core/option_table.h>
#include <lvzoo/inference/strategies.h>

namespace lvzoo::strategies {
namespace {

struct TvoSettings {
  int64_t samples, partitions;
  double first_power;
};

OptionTable<TvoSettings> tvo_table() {
  using S = TvoSettings;
  return {{&S::samples, samples_option(5, 2)},
          {&S::partitions, Option::integer("partitions", 2, 1, "terms in the Riemann sum; 1 gives the ELBO")},
          {&S::first_power, Option::probability("first-power", 0.1, "where the first of those terms ends")}};
}

class Tvo : public Strategy {
 public:
  explicit Tvo(const Options& options) : settings_(tvo_table().parse(options)) {
    for (int64_t left = settings_.partitions - 1; left > 0; --left)
      powers_.push_back(
          std::pow(settings_.first_power, static_cast<double>(left) / static_cast<double>(settings_.partitions - 1)));
    powers_.push_back(1);
  }

  Objective objective(const Step& step) override {
    const Scored drawn = draw_and_score(step, settings_.samples);
    const Tensor f = drawn.log_weight.detach();
    const double bessel = static_cast<double>(settings_.samples) / static_cast<double>(settings_.samples - 1);
    Terms terms;
    for (size_t i = 0; i + 1 < powers_.size(); ++i) {
      const Tensor weights = (powers_[i] * f).softmax(0);
      const Tensor covariance = bessel * (f - (weights * f).sum(0)) * drawn.log_q.add(drawn.log_weight, powers_[i]);
      terms.push_back((powers_[i + 1] - powers_[i]) * (weights * (drawn.log_weight + covariance)).sum(0));
    }
    return settings_.partitions == 1 ? drawn.with_elbo(total(terms)) : drawn.with_importance_bound(total(terms));
  }
  Target model_target() const override {
    return {settings_.partitions == 1 ? Target::Kind::Bound : Target::Kind::Other};
  }

 private:
  TvoSettings settings_;
  std::vector<double> powers_{0};
};

}  // namespace

StrategySpec tvo() {
  return {.name = "tvo",
          .summary = "gradient of the thermodynamic variational objective",
          .options = tvo_table().options(),
          .make = from_options<Tvo>};
}

}  // namespace lvzoo::strategies
