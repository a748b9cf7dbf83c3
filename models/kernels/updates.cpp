// AdamW (Loshchilov and Hutter 2019), with both bias corrections folded into the step size and epsilon.
#include <lvzoo/models/kernels/adapter.h>
#include <lvzoo/models/kernels/kernels.h>

#include <cmath>

namespace lvzoo::kernels {

void adam_update(const AdamState& state, const Tensor& gradient, const AdamStep& step) {
  const auto fits = [&](const Tensor& tensor) {
    return fusable(tensor) && tensor.is_contiguous() && tensor.sizes() == gradient.sizes();
  };
  if (!fusable(gradient) || !fits(state.parameter) || !fits(state.first_moment) || !fits(state.second_moment) ||
      (state.average.defined() && !fits(state.average))) {
    return plain::adam_update(state, gradient, step);
  }
  const Tensor dense = gradient.contiguous();
  const double first_correction = 1 - std::pow(step.beta1, step.step);
  const double spread_correction = std::sqrt(1 - std::pow(step.beta2, step.step));
  const simd::Adam adam{.parameter = floats(state.parameter),
                        .first = floats(state.first_moment),
                        .second = floats(state.second_moment),
                        .average = floats(state.average),
                        .gradient = floats(dense),
                        .gradient_scale = static_cast<float>(step.gradient_scale),
                        .first_weight = static_cast<float>(1 - step.beta1),
                        .second_weight = static_cast<float>(1 - step.beta2),
                        .decay = static_cast<float>(1 - step.learning_rate * step.weight_decay),
                        .step_size = static_cast<float>(step.learning_rate * spread_correction / first_correction),
                        .epsilon = static_cast<float>(step.epsilon * spread_correction),
                        .average_weight = static_cast<float>(step.average_weight)};
  run_ranges(dense.numel(), parts_for(dense.numel(), 8192), 16,
             [&](int64_t begin, int64_t end) { simd::adam_update(adam, begin, end); });
  // Lets autograd refuse a backward pass through a graph that was built before this step.
  torch::autograd::impl::bump_version(state.parameter);
}

}  // namespace lvzoo::kernels
