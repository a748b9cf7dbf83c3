#include <lvzoo/models/sequential.h>

namespace lvzoo {

Terms stepwise_log_joint(const Unrolled& model, const LatentSpace& latent, const Batch& batch, const Tensor& z) {
  const std::vector<Tensor> steps = z.unbind(latent.is_chains() ? 3 : 2);
  Past past = model.start(z.size(0));
  Terms likelihood(steps.size()), prior(steps.size());
  for (int64_t t = 0; t < std::ssize(steps); ++t) {
    prior[t] = model.step(t, past)->log_prob({steps[t]}).front();
    likelihood[t] = model.weigh(t, past, steps[t]);
    if (t + 1 < std::ssize(steps)) past = model.remember(t, past, steps[t]);
  }
  return {torch::stack(likelihood, 2).where(batch.mask, 0).sum(2), torch::stack(prior, 2).where(batch.mask, 0).sum(2)};
}

}  // namespace lvzoo
