#include <lvzoo/core/log_space.h>
#include <lvzoo/inference/likelihood/weight_tails.h>

namespace lvzoo {

Tensor pareto_k(const Tensor& log_weights) {
  constexpr int64_t kShortestTail = 5;
  const int64_t samples = log_weights.size(0);
  const int64_t tail = std::min<int64_t>(samples / 5, std::llround(3 * std::sqrt(samples)));
  if (tail < kShortestTail) return torch::full_like(log_weights[0], NAN);
  const Tensor largest = std::get<0>(log_weights.topk(tail + 1, 0));
  const Tensor weights = (largest - largest[0]).exp();
  const Tensor excess = weights.narrow(0, 0, tail) - weights[tail];  // [tail, B], from the largest down

  // The posterior mean of theta = -k / scale on a grid, by the profile likelihood.
  const auto points = static_cast<double>(30 + std::llround(std::sqrt(tail)));
  const Tensor grid = 1 - (points / torch::arange(0.5, points, excess.options())).sqrt();
  const Tensor quartile = excess[tail - (tail + 2) / 4];
  const Tensor thetas = excess[0].reciprocal() + grid.unsqueeze(1) / (3 * quartile);
  const Tensor shapes = (-thetas.unsqueeze(1) * excess).log1p().mean(1);
  const Tensor theta = ((tail * ((-thetas / shapes).log() - shapes)).softmax(0) * thetas).sum(0);
  // A prior worth ten weights, at k = 1/2, steadies a short tail.
  return ((-theta * excess).log1p().sum(0) + 5) / (tail + 10);
}

Tensor growth_from_a_tenth(const Tensor& log_weights) {
  const int64_t each = std::max<int64_t>(1, log_weights.size(0) / 10);
  const Tensor tenths = log_weights.narrow(0, 0, log_weights.size(0) / each * each).unflatten(0, {-1, each});
  // Where a whole tenth is impossible, the other signs of error have to speak.
  return (log_mean_exp(log_weights, 0) - log_mean_exp(tenths, 1).mean(0)).nan_to_num(0, 0);
}

}  // namespace lvzoo
