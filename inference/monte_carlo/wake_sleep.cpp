// The model and the guide each learn from samples, by maximum likelihood.
//
// wake-sleep  The model raises log p(x, z) for z ~ q(z | x), and the guide raises log q(z | x) for dreams
//             (x, z) ~ p (Hinton, Dayan, Frey and Neal 1995).
// rws         With w_k the normalized importance weights of an example's K samples, the model raises
//             sum_k w_k log p(x, z_k), and the guide sum_k w_k log q(z_k | x), the dreams' log q, or the mean of the
//             two (Bornschein and Bengio 2015).
#include <lvzoo/inference/strategies.h>

namespace lvzoo::strategies {
namespace {

// log q(z | x), [B], of as many dreams as the batch has examples.
Tensor sleep_phase(const Step& step) {
  SimulationSettings settings;
  if (!step.model.data().end) settings.max_length = step.batch.positions();
  const Simulation dream = step.model.checked_simulate(step.batch.size(), step.random, settings);
  return total(step.guide->forward(dream.batch)->log_prob(dream.z)).squeeze(0);
}

class WakeSleep : public Strategy {
 public:
  explicit WakeSleep(const Options& options) : samples_(options.integer("samples")) {}

  Objective objective(const Step& step) override {
    const Scored wake = draw_and_score(step, samples_);
    return wake.with_elbo(wake.log_p.mean(0) + sleep_phase(step));
  }
  Target guide_target() const override { return {Target::Kind::Sleep}; }

 private:
  int64_t samples_;
};

class ReweightedWakeSleep : public Strategy {
 public:
  explicit ReweightedWakeSleep(const Options& options)
      : samples_(options.integer("samples")), update_(options.text("guide-update")) {}

  Objective objective(const Step& step) override {
    const Scored wake = draw_and_score(step, samples_);
    const Tensor weights = wake.log_weight.detach().softmax(0);
    const double wake_share = update_ == "wake" ? 1 : update_ == "both" ? 0.5 : 0;
    Tensor surrogate = (weights * wake.log_p.add(wake.log_q, wake_share)).sum(0);
    if (wake_share < 1) surrogate = surrogate + (1 - wake_share) * sleep_phase(step);
    return wake.with_importance_bound(surrogate);
  }
  Target model_target() const override { return {Target::Kind::Bound, samples_}; }
  Target guide_target() const override {
    return {update_ == "wake"    ? Target::Kind::InclusiveKl
            : update_ == "sleep" ? Target::Kind::Sleep
                                 : Target::Kind::Other};
  }

 private:
  int64_t samples_;
  std::string update_;
};

}  // namespace

StrategySpec wake_sleep() {
  return {.name = "wake-sleep",
          .summary = "the model learns from the guide's samples, and the guide from the model's dreams",
          .options = {samples_option(1)},
          .make = from_options<WakeSleep>};
}

StrategySpec rws() {
  return {.name = "rws",
          .summary = "reweighted wake-sleep",
          .options = {samples_option(5, 2),
                      Option::choice("guide-update", {"wake", "sleep", "both"}, "what the guide learns from")},
          .make = from_options<ReweightedWakeSleep>};
}

}  // namespace lvzoo::strategies
