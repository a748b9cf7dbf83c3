#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/inference/exact/expectations.h>
#include <lvzoo/inference/guides/refine.h>

namespace lvzoo {

Tensor LocalProblem::surrogate(const std::shared_ptr<Distribution>& q, Random& random) const {
  PathwiseSampler sampler(random);
  const Scored drawn =
      score({.model = model, .batch = batch, .random = random, .kl_weight = kl_weight}, q, q->draw(samples, sampler));
  const Tensor signal = drawn.log_weight.detach();
  return (model.latent().is_continuous() ? drawn.log_weight : (signal - mean_of_others(signal)) * drawn.log_q).mean(0);
}

Tensor LocalProblem::gradient(const Tensor& encoded, Random& random) const {
  const torch::AutoGradMode with_graph(true);
  const Tensor leaf = encoded.detach().requires_grad_();
  const GuideGraph graph{[this, leaf] { return family.distribution(batch, leaf); }, {leaf}};
  const Tensor objective = samples == 0 ? exact_elbo(model, batch, graph, kl_weight) : surrogate(graph.build(), random);
  return torch::autograd::grad({objective.sum()}, {leaf}).front();
}

Tensor LocalProblem::refine(const Tensor& encoded, int64_t steps, double learning_rate, Random& random) const {
  const Tensor start = encoded.detach().clone(torch::MemoryFormat::Contiguous);
  const kernels::AdamState state{start, torch::zeros_like(start), torch::zeros_like(start)};
  for (int64_t step = 0; step < steps; ++step) {
    const double rate = learning_rate * static_cast<double>(steps - step) / static_cast<double>(steps);
    kernels::adam_update(state, gradient(state.parameter, random),
                         {.learning_rate = rate, .beta1 = 0.5, .beta2 = 0.9, .gradient_scale = -1, .step = step + 1});
  }
  return state.parameter;
}

}  // namespace lvzoo
