#include <lvzoo/core/error.h>
#include <lvzoo/core/log_space.h>
#include <lvzoo/inference/particles/filter.h>
#include <lvzoo/inference/strategy.h>

#include <fmt/ranges.h>

namespace lvzoo {
namespace {

class Filter {
 public:
  Filter(const Sequential& model, const Batch& batch, const Stepwise* q, int64_t particles, Sampler& sampler)
      : model_(model.unrolled(batch)),
        q_(q),
        sampler_(sampler),
        present_(batch.mask.unbind(1)),
        log_weights_(torch::zeros({particles, batch.size()}, batch.mask.options().dtype(torch::kDouble))),
        past_(model_->start(particles)) {}

  // `after_step` gets the log-weights and the latest z.
  Particles run(Random& random, const std::function<void(const Tensor&, const Tensor&)>& after_step = {}) {
    const Tensor uniforms = random.uniform({std::ssize(present_), log_weights_.size(1)}, log_weights_.options());
    for (int64_t t = 0; t < std::ssize(present_); ++t) {
      if (t > 0 && log_weights_.size(0) > 1) resample(t, uniforms[t]);
      extend(t);
      if (after_step) after_step(log_weights_, previous_);
    }
    return {log_weights_, past_};
  }

 private:
  void resample(int64_t t, const Tensor& uniform) {
    const Tensor ahead =
        q_ != nullptr && q_->looks_ahead() ? q_->log_lookahead(t, *model_->step(t, past_)).detach() : Tensor();
    const Tensor scores = ahead.defined() ? log_weights_ + ahead : log_weights_;
    const int64_t particles = scores.size(0);
    // An impossible example has no weights to compare, and is left as it is.
    const Tensor due =
        (scores.detach().softmax(0).square().sum(0) > 2.0 / static_cast<double>(particles)) & present_[t];
    if (!due.any().item<bool>()) return;
    const Tensor ancestors =
        systematic_ancestors(scores.detach(), uniform).where(due, torch::arange(particles, due.device()).unsqueeze(1));
    Tensor renewed = log_mean_exp(scores, 0);
    if (!sampler_.pathwise()) renewed = renewed.detach() + gradient_of(scores.gather(0, ancestors));
    if (ahead.defined()) renewed = renewed - ahead.gather(0, ancestors);
    log_weights_ = renewed.where(due, log_weights_);
    for (Tensor& part : past_) part = descended_from(part, ancestors);
    previous_ = descended_from(previous_.detach(), ancestors);
  }

  void extend(int64_t t) {
    const auto prior = model_->step(t, past_);
    const bool pathwise = sampler_.pathwise();
    const Draw draw = (q_ != nullptr ? q_->proposal(t, *prior, previous_, pathwise) : prior)->draw(1, sampler_);
    const Tensor z = draw.z.front().squeeze(0), log_q = draw.log_prob.front().squeeze(0);
    Tensor gain = model_->weigh(t, past_, z);
    if (!gain.sizes().equals(log_weights_.sizes()) || !log_q.sizes().equals(log_weights_.sizes())) {
      throw ContractError(fmt::format(
          "the model's weigh gave [{}] and its step [{}]; both should be for [particles, batch], here [{}]",
          fmt::join(gain.sizes(), ", "), fmt::join(log_q.sizes(), ", "), fmt::join(log_weights_.sizes(), ", ")));
    }
    if (q_ != nullptr) gain = gain + prior->log_prob({z}).front() - (pathwise ? log_q : log_q.detach());
    if (!pathwise && log_q.requires_grad()) gain = gain + gradient_of(log_q);
    log_weights_ = log_weights_ + gain.where(present_[t], 0);
    past_ = model_->remember(t, past_, z);
    previous_ = z;
  }

  std::unique_ptr<Unrolled> model_;
  const Stepwise* q_;
  Sampler& sampler_;
  std::vector<Tensor> present_;
  Tensor log_weights_, previous_;
  Past past_;
};

}  // namespace

Tensor systematic_ancestors(const Tensor& log_weights, const Tensor& uniform) {
  const int64_t particles = log_weights.size(0);
  const Tensor ends = log_weights.t().softmax(1).cumsum(1);
  const Tensor points = (torch::arange(particles, ends.options()) + uniform.unsqueeze(1)) / particles;
  return torch::searchsorted(ends, points).clamp_max(particles - 1).t();
}

Tensor descended_from(const Tensor& values, const Tensor& ancestors) {
  const Tensor rows = ancestors * ancestors.size(1) + torch::arange(ancestors.size(1), ancestors.options());
  return values.flatten(0, 1).index_select(0, rows.flatten()).view(values.sizes());
}

Particles particle_filter(const Sequential& model, const Batch& batch, const Distribution* q, int64_t particles,
                          Sampler& sampler, Random& random) {
  return Filter(model, batch, dynamic_cast<const Stepwise*>(q), particles, sampler).run(random);
}

Moments filtered_moments(const Sequential& model, const Batch& batch, const Distribution* q, int64_t particles,
                         Random& random) {
  Sampler hard(random);
  std::vector<Tensor> means, variances;
  Filter(model, batch, dynamic_cast<const Stepwise*>(q), particles, hard)
      .run(random, [&](const Tensor& log_weights, const Tensor& z) {
        const Tensor weights = log_weights.softmax(0).unsqueeze(2).to(z.dtype());
        means.push_back((weights * z).sum(0));
        variances.push_back((weights * (z - means.back()).square()).sum(0));
      });
  return {torch::stack(means, 1) * batch.mask.unsqueeze(2), torch::stack(variances, 1) * batch.mask.unsqueeze(2),
          particles};
}

std::optional<std::string> why_no_particles(const Model& model) {
  if (dynamic_cast<const Sequential*>(&model) != nullptr || has_topics(model)) return std::nullopt;
  return "a particle filter needs a latent that the model draws step by step";
}

Tensor particle_estimate(const Model& model, const Batch& batch, const Distribution* q, int64_t particles,
                         Random& random) {
  const torch::NoGradGuard no_gradient;
  if (const auto* admixture = dynamic_cast<const Admixture*>(&model))
    return admixture->filter(batch, particles, random).log_likelihood;
  Sampler hard(random);
  return log_mean_exp(
      particle_filter(dynamic_cast<const Sequential&>(model), batch, q, particles, hard, random).log_weights, 0);
}

}  // namespace lvzoo
