#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/models/distributions/random.h>

#include <ATen/CPUGeneratorImpl.h>

#include <numbers>

namespace lvzoo {

Random Random::fork(std::string_view purpose, uint64_t index) const {
  uint64_t key = Random(state_).next();
  for (const char letter : purpose) key = Random(key ^ static_cast<unsigned char>(letter)).next();
  return Random(Random(key ^ index).next());
}

uint64_t Random::next() {
  uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
  mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
  mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
  return mixed ^ (mixed >> 31);
}

double Random::unit() { return static_cast<double>(next() >> 11) * 0x1p-53; }

std::vector<int64_t> Random::permutation(int64_t size) {
  std::vector<int64_t> values(size);
  std::iota(values.begin(), values.end(), 0);
  // std::shuffle differs between standard libraries.
  for (size_t count = values.size(); count > 1; --count) std::swap(values[count - 1], values[next() % count]);
  return values;
}

Tensor Random::uniform(torch::IntArrayRef shape, const torch::TensorOptions& options) {
  return kernels::uniform(next(), shape, options);
}

Tensor Random::bits(const Tensor& logits, torch::IntArrayRef shape) {
  return kernels::bernoulli_sample(next(), logits, shape);
}

Tensor Random::category(const Tensor& logits, torch::IntArrayRef shape) {
  const Tensor perturbed = logits.detach() + gumbel_noise(uniform(shape, logits.options()));
  return indicators(perturbed.argmax(-1), shape.back(), logits.options());
}

Tensor Random::normal(torch::IntArrayRef shape, const torch::TensorOptions& options) {
  const Tensor radius = uniform(shape, options).log_().mul_(-2).sqrt_();
  return uniform(shape, options).mul_(2 * std::numbers::pi).cos_().mul_(radius);
}

Tensor Random::index(const Tensor& logits, const Tensor& rows, double temperature) {
  if (temperature == 0) return logits.argmax(1).index({rows});
  // Row r's distribution function is laid over [r, r + 1], so one search serves every row.
  const Tensor cumulative = (logits.detach().to(torch::kDouble) / temperature).softmax(1).cumsum(1);
  const Tensor offsets = torch::arange(logits.size(0), cumulative.options()).unsqueeze(1);
  const Tensor ladder = (cumulative / cumulative.narrow(1, -1, 1) + offsets).flatten();
  const Tensor found = torch::searchsorted(ladder, uniform(rows.sizes(), cumulative.options()) + rows);
  return (found - rows * logits.size(1)).clamp(0, logits.size(1) - 1);
}

// A variable of a small shape underflows, so it is drawn as Gamma(shape + 1) uniform^(1 / shape).
Tensor Random::log_gamma(const Tensor& shapes) {
  const Tensor larger = torch::_standard_gamma((shapes + 1).cpu(), at::detail::createCPUGenerator(next()));
  return larger.to(shapes.device()).log() + uniform(shapes.sizes(), shapes.options()).log() / shapes;
}

Tensor gumbel_noise(const Tensor& uniform) {
  constexpr double kTiny = std::numeric_limits<float>::min();
  return -(-uniform.clamp_min(kTiny).log()).clamp_min(kTiny).log();
}

Tensor poisson_counts(const Tensor& rates, double temperature, Random& random) {
  if (temperature == 0) return rates.to(torch::kDouble).floor();
  return torch::poisson(rates.to(torch::kCPU, torch::kDouble), at::detail::createCPUGenerator(random.next()))
      .to(rates.device());
}

Tensor indicators(const Tensor& index, int64_t classes, const torch::TensorOptions& options) {
  return (index.unsqueeze(-1) == torch::arange(classes, index.options())).to(options.dtype());
}

}  // namespace lvzoo
