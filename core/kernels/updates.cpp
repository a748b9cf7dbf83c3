// Changes to parameters and running figures, in place and without gradient.
#include <lvzoo/core/kernels/adapter.h>
#include <lvzoo/core/kernels/kernels.h>

#include <ATen/ScalarOps.h>

#include <cmath>
#include <numeric>

namespace lvzoo::kernels {
namespace {

constexpr int64_t update_grain = 8192;

bool fits_loop(const AdamState& state, const Tensor& gradient) {
  const auto fits = [&](const Tensor& tensor) {
    return fusable(tensor) && tensor.is_contiguous() && tensor.sizes() == gradient.sizes();
  };
  return fusable(gradient) && fits(state.parameter) && fits(state.first_moment) && fits(state.second_moment) &&
         (!state.average.defined() || fits(state.average));
}

// AdamW (Loshchilov and Hutter 2019), with both bias corrections folded into the step size and epsilon.
simd::Adam coefficients_of(const AdamStep& step) {
  const double first_correction = 1 - std::pow(step.beta1, step.step);
  const double spread_correction = std::sqrt(1 - std::pow(step.beta2, step.step));
  return {.gradient_scale = static_cast<float>(step.gradient_scale),
          .first_weight = static_cast<float>(1 - step.beta1),
          .second_weight = static_cast<float>(1 - step.beta2),
          .decay = static_cast<float>(1 - step.learning_rate * step.weight_decay),
          .step_size = static_cast<float>(step.learning_rate * spread_correction / first_correction),
          .epsilon = static_cast<float>(step.epsilon * spread_correction),
          .average_weight = static_cast<float>(step.average_weight)};
}

bool is_few_floats(const Tensor& values) {
  return fusable(values) && values.is_contiguous() && values.numel() < update_grain;
}

double sum_of_few(const Tensor& values) {
  return std::accumulate(floats(values), floats(values) + values.numel(), 0.0);
}

}  // namespace

void adam_update(const AdamState& state, const Tensor& gradient, const AdamStep& step) {
  adam_update_all({&state, 1}, {&gradient, 1}, step);
}

void adam_update_all(std::span<const AdamState> states, std::span<const Tensor> gradients, const AdamStep& step) {
  std::vector<std::pair<simd::Adam, Tensor>> loops;
  loops.reserve(states.size());
  simd::Adam adam = coefficients_of(step);
  int64_t work = 0;
  for (size_t i = 0; i < states.size(); ++i) {
    if (!fits_loop(states[i], gradients[i])) {
      plain::adam_update(states[i], gradients[i], step);
      continue;
    }
    Tensor dense = gradients[i].contiguous();
    adam.parameter = floats(states[i].parameter);
    adam.first = floats(states[i].first_moment);
    adam.second = floats(states[i].second_moment);
    adam.average = floats(states[i].average);
    adam.gradient = floats(dense);
    work += dense.numel();
    loops.emplace_back(adam, std::move(dense));
    // Lets autograd refuse a backward pass through a graph that was built before this step.
    torch::autograd::impl::bump_version(states[i].parameter);
  }
  // A thread takes its share of every tensor, which is about the rows that it multiplies, and has in its cache.
  const int64_t parts = parts_for(work, update_grain);
  run_parts(parts, [&](int64_t part) {
    for (const auto& [loop, gradient] : loops) {
      const auto [begin, end] = range_of(part, parts, gradient.numel(), simd::row_alignment);
      simd::adam_update(loop, begin, end);
    }
  });
}

void update_moving_average(const Tensor& average, const Tensor& weight, const Tensor& values, double decay) {
  if (!fusable(average, weight) || !is_few_floats(values)) {
    average.addcdiv_(values.mean().sub_(average), weight.mul_(decay).add_(1));
    return;
  }
  const double mean = sum_of_few(values) / static_cast<double>(values.numel());
  *floats(weight) = static_cast<float>(decay * *floats(weight) + 1);
  *floats(average) += static_cast<float>((mean - *floats(average)) / *floats(weight));
}

Tensor sum_in_float64(const Tensor& values) {
  return is_few_floats(values) ? at::detail::scalar_tensor_static(sum_of_few(values), torch::kDouble, torch::kCPU)
                               : values.detach().sum(torch::kDouble);
}

Tensor finite_sum(const Tensor& values) {
  if (!fusable(values) || !values.is_contiguous()) return sum_in_float64(values.masked_fill(values.isneginf(), 0));
  std::vector<double> sums(parts_for(values.numel(), 4 * update_grain));
  run_parts(std::ssize(sums), [&, size = values.numel(), entries = floats(values)](int64_t part) {
    const auto [begin, end] = range_of(part, std::ssize(sums), size, simd::row_alignment);
    sums[part] = simd::finite_sum(entries, begin, end);
  });
  return torch::scalar_tensor(std::accumulate(sums.begin(), sums.end(), 0.0), torch::kDouble);
}

void set_to_log_counts(const Tensor& logits, const Tensor& counts, double pseudo_count) {
  const torch::NoGradGuard no_gradient;
  const bool fits_float = pseudo_count == 0 || std::abs(std::log10(pseudo_count)) < 30;
  if (!fits_float || !fusable(logits, counts) || !logits.is_contiguous() || !counts.is_contiguous() ||
      logits.sizes() != counts.sizes()) {
    logits.copy_((counts.to(torch::kDouble) + pseudo_count).masked_fill_(logits.isneginf(), 0).log_());
    return;
  }
  run_ranges(logits.numel(), parts_for(logits.numel(), update_grain), simd::row_alignment,
             [&, from = floats(counts), out = floats(logits)](int64_t begin, int64_t end) {
               simd::log_counts(from, static_cast<float>(pseudo_count), begin, end, out);
             });
  torch::autograd::impl::bump_version(logits);
}

}  // namespace lvzoo::kernels
