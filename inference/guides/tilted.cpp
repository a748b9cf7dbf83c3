#include <lvzoo/core/error.h>
#include <lvzoo/inference/guides/tilted.h>
#include <lvzoo/models/distributions/dirichlet.h>

namespace lvzoo {
namespace {

class TiltedTrajectory : public Distribution, public Stepwise {
 public:
  TiltedTrajectory(const Sequential& model, Batch batch, const Tensor& encoded, bool smooths)
      : model_(model), batch_(std::move(batch)), smooths_(smooths) {
    const auto halves = encoded.chunk(2, 2);
    centres_ = halves[0].unbind(1);
    log_precisions_ = halves[1].unbind(1);
  }

  Draw draw(int64_t samples, Sampler& sampler) const override {
    return walk(samples, sampler.pathwise(), [&](int64_t /*t*/, const Distribution& q) {
      const Draw one = q.draw(1, sampler);
      return std::pair(one.z.front().squeeze(0), one.log_prob.front().squeeze(0));
    });
  }

  Terms log_prob(const Latents& z) const override {
    const std::vector<Tensor> steps = z.front().unbind(2);
    const auto given = [&](int64_t t, const Distribution& q) {
      return std::pair(steps[t], q.log_prob({steps[t]}).front());
    };
    return walk(z.front().size(0), z.front().requires_grad(), given).log_prob;
  }

  std::shared_ptr<Distribution> proposal(int64_t t, const Distribution& prior, const Tensor& /*previous*/,
                                         bool pathwise) const override {
    return prior.tilted(centres_[t], log_precisions_[t], /*held=*/!pathwise);
  }

  bool looks_ahead() const override { return smooths_; }

  // The normalizer of prior * message is prior * message / q at any z.
  Tensor log_lookahead(int64_t t, const Distribution& prior) const override {
    const torch::NoGradGuard no_gradient;
    const auto q = proposal(t, prior, {}, /*pathwise=*/false);
    const Tensor z = q->exact_mean();
    const Tensor log_message = -((z - centres_[t]).square() * log_precisions_[t].exp()).sum(-1) / 2;
    return prior.log_prob({z}).front() + log_message - q->log_prob({z}).front();
  }

 private:
  // `choose` gives a step's value and its log-density under q.
  Draw walk(int64_t samples, bool pathwise, const auto& choose) const {
    const auto model = model_.unrolled(batch_);
    Past past = model->start(samples);
    std::vector<Tensor> path(centres_.size()), log_q(centres_.size());
    for (int64_t t = 0; t < std::ssize(path); ++t) {
      std::tie(path[t], log_q[t]) = choose(t, *proposal(t, *model->step(t, past), {}, pathwise));
      if (t + 1 < std::ssize(path)) past = model->remember(t, past, path[t]);
    }
    return {{torch::stack(path, 2).where(batch_.mask.unsqueeze(2), 0)},
            {torch::stack(log_q, 2).where(batch_.mask, 0).sum(2)}};
  }

  const Sequential& model_;
  Batch batch_;
  bool smooths_;
  std::vector<Tensor> centres_, log_precisions_;  // [B, D] at each step
};

}  // namespace

void TiltedSteps::build_on(const Model& model) {
  model_ = dynamic_cast<const Sequential*>(&model);
  if (model_ == nullptr) throw ContractError("the guide of a trajectory needs a model that can start, step and weigh");
}

std::shared_ptr<Distribution> TiltedSteps::distribution(const Batch& batch, const Tensor& encoded) const {
  return std::make_shared<TiltedTrajectory>(*model_, batch, encoded, smooths_);
}

void CountedProportions::build_on(const Model& model) {
  model_ = dynamic_cast<const Admixture*>(&model);
  if (model_ == nullptr) throw ContractError("the guide of proportions needs a model that is an Admixture");
}

std::shared_ptr<Distribution> CountedProportions::distribution(const Batch& batch, const Tensor& encoded) const {
  return std::make_shared<Dirichlet>(model_->log_concentration().detach().exp() +
                                     batch.mask.sum(1, /*keepdim=*/true) * encoded.softmax(1));
}

}  // namespace lvzoo
