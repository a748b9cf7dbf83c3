// Strategies that prepare a model or a guide for something else, and that no user names.
#include <lvzoo/inference/strategies.h>

namespace lvzoo::strategies {
namespace {

class Imitation : public Strategy {
 public:
  explicit Imitation(std::function<Latents(const Batch&)> assign) : assign_(std::move(assign)) {}

  Objective objective(const Step& step) override {
    const Latents z = assign_(step.batch);
    const Tensor log_p = step.model.log_joint(step.batch, z).squeeze(0);
    if (step.guide == nullptr) return {log_p, log_p.detach()};
    return {log_p + total(step.guide->forward(step.batch)->log_prob(z)).squeeze(0), log_p.detach()};
  }

 private:
  std::function<Latents(const Batch&)> assign_;
};

constexpr int64_t kFittingSamples = 5;

class SleepThenWake : public Strategy {
 public:
  explicit SleepThenWake(int64_t sleep_steps) : sleep_steps_(sleep_steps) {}

  Objective objective(const Step& step) override {
    if (step.index >= sleep_steps_) return both_->objective(step);
    return {sleep_phase(step, kFittingSamples * step.batch.size())};
  }

 private:
  int64_t sleep_steps_;
  std::shared_ptr<Strategy> both_ = make_rws({.samples = kFittingSamples, .wake_share = 0.5});
};

}  // namespace

std::shared_ptr<Strategy> proposal_fitter(const Model& model, int64_t sleep_steps) {
  // Both spread q over the whole posterior, which matters more to a proposal than a high ELBO.
  if (model.latent().is_continuous()) return make_dreg(kFittingSamples);
  if (!model.can_simulate()) return make_rws({.samples = kFittingSamples, .wake_share = 1});
  return std::make_shared<SleepThenWake>(sleep_steps);
}

std::shared_ptr<Strategy> imitation(std::function<Latents(const Batch&)> assign) {
  return std::make_shared<Imitation>(std::move(assign));
}

}  // namespace lvzoo::strategies
