#include <lvzoo/core/error.h>
#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/models/distributions/distribution.h>

namespace lvzoo {

Tensor total(const Terms& terms) { return std::accumulate(terms.begin() + 1, terms.end(), terms.front()); }

Random* Sampler::plain_stream() const {
  return typeid(*this) == typeid(Sampler) && typeid(random_) == typeid(Random) ? &random_ : nullptr;
}

Tensor GreedySampler::bits(const Tensor& logits, torch::IntArrayRef shape) {
  return (logits > 0).to(logits.dtype()).expand(shape);
}

Tensor GreedySampler::category(const Tensor& logits, torch::IntArrayRef shape) {
  return indicators(logits.argmax(-1), shape.back(), logits.options()).expand(shape);
}

Tensor GreedySampler::noise(torch::IntArrayRef shape, const torch::TensorOptions& options) {
  return torch::zeros(shape, options);
}

Draw Distribution::sample(int64_t samples, Random& random) const {
  Sampler hard(random);
  return draw(samples, hard);
}

std::shared_ptr<Distribution> Distribution::tilted(const Tensor& /*centre*/, const Tensor& /*log_precision*/,
                                                   bool /*held*/) const {
  throw ContractError("the guide of a trajectory needs each step of the model to be Gaussian");
}

std::vector<Tensor> expected_counts(std::vector<Tensor> potentials,
                                    const std::function<Tensor(const std::vector<Tensor>&)>& log_partition) {
  const torch::AutoGradMode with_graph(true);
  for (Tensor& potential : potentials) potential = potential.detach().requires_grad_();
  auto counts = kernels::gradients_of_mean(log_partition(potentials).sum(), potentials);
  for (size_t i = 0; i < counts.size(); ++i) {
    if (!counts[i].defined()) counts[i] = torch::zeros_like(potentials[i]);
  }
  return counts;
}

std::vector<int64_t> sample_shape(int64_t samples, const Tensor& parameters) {
  std::vector<int64_t> shape = parameters.sizes().vec();
  shape.insert(shape.begin(), samples);
  return shape;
}

}  // namespace lvzoo
