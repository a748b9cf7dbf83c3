// The model and the guide each learn from samples, by maximum likelihood.
//
// wake-sleep  The model raises log p(x, z) for z ~ q(z | x), and the guide raises log q(z | x) for dreams
//             (x, z) ~ p (Hinton, Dayan, Frey and Neal 1995).
// rws         With w_k the normalized importance weights of an example's K samples, the model raises
//             sum_k w_k log p(x, z_k), and the guide sum_k w_k log q(z_k | x), the dreams' log q, or the mean of the
//             two (Bornschein and Bengio 2015).
#include <lvzoo/core/option_table.h>
#include <lvzoo/inference/strategies.h>

namespace lvzoo::strategies {

Tensor sleep_phase(const Step& step, int64_t count) {
  SimulationSettings settings;
  if (!step.model.data().end) settings.max_length = step.batch.positions();
  if (Tensor inputs = step.batch.inputs; inputs.defined()) {
    if (step.batch.is_sequence() && !is_tensor(step.model.data().modality))
      inputs = inputs.where(step.batch.mask.unsqueeze(2), inputs.narrow(1, 0, 1));
    settings.inputs = inputs.index_select(0, torch::arange(count, inputs.device()) % inputs.size(0));
  }
  Simulation dream = step.model.checked_simulate(count, step.random, settings);
  dream.batch.inputs = settings.inputs;
  dream.batch.dropout = step.batch.dropout;
  return total(step.guide->forward(dream.batch)->log_prob(dream.z)).squeeze(0);
}

namespace {

class WakeSleep : public Strategy {
 public:
  explicit WakeSleep(const Options& options) : samples_(options.integer("samples")) {}

  Objective objective(const Step& step) override {
    const Scored wake = draw_and_score(step, samples_);
    return wake.with_elbo(wake.log_p.mean(0) + sleep_phase(step, step.batch.size()));
  }
  Target guide_target() const override { return {Target::Kind::Sleep}; }

 private:
  int64_t samples_;
};

OptionTable<RwsSettings> rws_table() {
  return {{&RwsSettings::samples, samples_option(5, 2)},
          {&RwsSettings::wake_share,
           "guide-update",
           {{"wake", 1}, {"sleep", 0}, {"both", 0.5}},
           "what the guide learns from"}};
}

class ReweightedWakeSleep : public Strategy {
 public:
  explicit ReweightedWakeSleep(const RwsSettings& settings)
      : samples_(settings.samples), wake_share_(settings.wake_share) {}

  Objective objective(const Step& step) override {
    const Scored wake = draw_and_score(step, samples_);
    const Tensor weights = wake.importance_weights();
    Tensor surrogate = (weights * wake.log_p.add(wake.log_q, wake_share_)).sum(0);
    if (wake_share_ < 1) surrogate = surrogate + (1 - wake_share_) * sleep_phase(step, step.batch.size());
    return wake.with_importance_bound(surrogate);
  }
  Target model_target() const override { return {Target::Kind::Bound, samples_}; }
  Target guide_target() const override {
    return {wake_share_ == 1   ? Target::Kind::InclusiveKl
            : wake_share_ == 0 ? Target::Kind::Sleep
                               : Target::Kind::Other};
  }

 private:
  int64_t samples_;
  double wake_share_;
};

}  // namespace

StrategySpec wake_sleep() {
  return {.name = "wake-sleep",
          .summary = "the model learns from the guide's samples, and the guide from the model's dreams",
          .options = {samples_option(1)},
          .make = from_options<WakeSleep>,
          .refusal = needs_simulation};
}

std::shared_ptr<Strategy> make_rws(const RwsSettings& settings) {
  return std::make_shared<ReweightedWakeSleep>(settings);
}

StrategySpec rws() {
  return {.name = "rws",
          .summary = "reweighted wake-sleep",
          .options = rws_table().options(),
          .make = [](Model&, const DataShape&, const Options& options) { return make_rws(rws_table().parse(options)); },
          .refusal =
              [](const Model& model, const Options& options) {
                return rws_table().parse(options).wake_share < 1 ? needs_simulation(model, options) : std::nullopt;
              }};
}

}  // namespace lvzoo::strategies
