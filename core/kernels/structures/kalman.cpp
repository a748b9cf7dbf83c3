#include <lvzoo/core/kernels/adapter.h>
#include <lvzoo/core/kernels/structures/kalman.h>
#include <lvzoo/core/kernels/structures/kalman_loops.h>

namespace lvzoo::kernels {
namespace {

Tensor run_kalman(LinearSystem given, const SmoothedStates* out) {
  const torch::Device device = given.values.device();
  for (Tensor* tensor : {&given.start_factor, &given.transition, &given.transition_factor, &given.emission,
                         &given.emission_factor, &given.values, &given.drift})
    *tensor = tensor->detach().to(torch::kCPU, torch::kDouble).contiguous();
  const auto at = [](const Tensor& tensor, int64_t row = 0) {
    return tensor.data_ptr<double>() + row * tensor.stride(0);
  };
  const kalman::System system{given.emission.size(1),   given.emission.size(0),      at(given.start_factor),
                              at(given.transition),     at(given.transition_factor), at(given.emission),
                              at(given.emission_factor)};
  const Tensor lengths = given.lengths.contiguous(), totals = torch::empty({lengths.size(0)}, torch::kDouble);
  const int64_t work = given.values.numel() * (system.states + system.values) * system.states;
  run_pieces(lengths.size(0), parts_for(work, product_grain / 16), [&](int64_t row) {
    const kalman::Series series{lengths.data_ptr<int64_t>()[row], at(given.values, row), at(given.drift, row)};
    if (out == nullptr) {
      *at(totals, row) = kalman::log_likelihood(system, series, nullptr);
      return;
    }
    const kalman::Smoothed smoothed{at(out->means, row),
                                    at(out->variances, row),
                                    at(out->completed, row),
                                    at(out->first_covariance, row),
                                    at(out->last_covariance, row),
                                    at(out->pair_covariance, row),
                                    at(out->emitted_covariance, row)};
    *at(totals, row) = kalman::log_likelihood(system, series, &smoothed);
  });
  return totals.to(device);
}

}  // namespace

Tensor kalman_filter(const LinearSystem& system) { return run_kalman(system, nullptr); }

SmoothedStates kalman_smoother(const LinearSystem& system) {
  const int64_t steps = system.values.size(1), values = system.emission.size(0), states = system.emission.size(1);
  const auto zeros = [&](int64_t rows, int64_t columns) {
    return torch::zeros({system.values.size(0), rows, columns}, torch::kDouble);
  };
  SmoothedStates out{{},
                     zeros(steps, states),
                     zeros(steps, states),
                     zeros(steps, values),
                     zeros(states, states),
                     zeros(states, states),
                     zeros(2 * states, 2 * states),
                     zeros(states + values, states + values)};
  out.log_likelihood = run_kalman(system, &out);
  for (Tensor* tensor : {&out.means, &out.variances, &out.completed, &out.first_covariance, &out.last_covariance,
                         &out.pair_covariance, &out.emitted_covariance})
    *tensor = tensor->to(system.values.device());
  return out;
}

}  // namespace lvzoo::kernels
