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

}  // namespace

std::shared_ptr<Strategy> proposal_fitter(const Model& model) {
  constexpr int64_t kSamples = 5;
  // Both spread q over the whole posterior, which matters more to a proposal than a high ELBO.
  return model.latent().is_continuous() ? make_dreg(kSamples) : make_rws({.samples = kSamples, .wake_share = 1});
}

std::shared_ptr<Strategy> imitation(std::function<Latents(const Batch&)> assign) {
  return std::make_shared<Imitation>(std::move(assign));
}

}  // namespace lvzoo::strategies
