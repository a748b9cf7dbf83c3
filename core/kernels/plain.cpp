// The kernels in ordinary ATen operations: the reference for the fused loops, and the code that runs in float64 and on
// other devices. Those of chains and trees are in structures/.
#include <lvzoo/core/device.h>
#include <lvzoo/core/kernels/adapter.h>
#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/core/log_space.h>

#include <algorithm>
#include <cmath>
#include <vector>

namespace lvzoo::kernels::plain {
namespace {

// [B, steps], true where a position is not padding.
Tensor length_mask(const Tensor& lengths, int64_t steps) {
  return torch::arange(steps, lengths.options()) < lengths.unsqueeze(1);
}

}  // namespace

Tensor bernoulli_log_prob(const Tensor& logits, const Tensor& value) {
  const Tensor log_off = torch::log_sigmoid(-logits);
  if (!broadcast_each_other(logits, value)) return (value * logits + log_off).sum(-1);
  return torch::einsum("...d,...d->...", {logits, value.to(logits.scalar_type())}) + log_off.sum(-1);
}

Tensor log_sum_exp(const Tensor& x, int64_t axis, double addend) {
  const Tensor shift = finite_max(x, axis);
  const Tensor logarithm = safe_log((x - shift).exp().sum(axis)) + shift.squeeze(axis);
  return addend == 0 ? logarithm : logarithm + addend;
}

Tensor word_log_prob(const Tensor& hidden, const Tensor& weight, const Tensor& bias, const Tensor& target) {
  const bool halve = bfloat16_in_use() && hidden.scalar_type() == torch::kFloat;
  const Tensor words = halve ? weight.to(torch::kBFloat16) : weight;
  const int64_t rows = std::max<int64_t>(1, (1 << 24) / weight.size(0));  // 64 MB of logits at a time
  const std::vector<Tensor> states = hidden.split(rows);
  const std::vector<Tensor> targets = target.split(rows);
  std::vector<Tensor> scores;
  for (size_t i = 0; i < states.size(); ++i) {
    Tensor logits = torch::linear(states[i].to(words.scalar_type()), words).to(hidden.scalar_type());
    if (bias.defined()) logits = logits + bias;
    scores.push_back(logits.log_softmax(1).gather(1, targets[i].unsqueeze(1)).squeeze(1));
  }
  return torch::cat(scores);
}

Tensor lstm(const Tensor& input, const Tensor& weight_ih, const Tensor& weight_hh, const Tensor& bias) {
  const Tensor zero = torch::zeros({1, input.size(1), weight_hh.size(1)}, input.options());
  // cuDNN warns at every call unless the parameters lie in one buffer.
  const std::vector<Tensor> flat =
      torch::cat({weight_ih.flatten(), weight_hh.flatten(), bias, torch::zeros_like(bias)})
          .split_with_sizes({weight_ih.numel(), weight_hh.numel(), bias.numel(), bias.numel()});
  return std::get<0>(torch::lstm(input, {zero, zero},
                                 {flat[0].view_as(weight_ih), flat[1].view_as(weight_hh), flat[2], flat[3]},
                                 /*has_biases=*/true, /*num_layers=*/1, /*dropout=*/0,
                                 /*train=*/torch::GradMode::is_enabled(), /*bidirectional=*/false,
                                 /*batch_first=*/false));
}

Tensor bag_sum(const Tensor& table, const Tensor& tokens, const Tensor& lengths) {
  const Tensor positions = length_mask(lengths, tokens.size(1)).flatten().nonzero().squeeze(1);
  const Tensor words = tokens.flatten().index_select(0, sent_beside(tokens, positions));
  return std::get<0>(torch::embedding_bag(table, words, sent_beside(tokens, lengths.cumsum(0) - lengths)));
}

void adam_update(const AdamState& state, const Tensor& gradient, const AdamStep& step) {
  const torch::NoGradGuard no_grad;
  const Tensor scaled = step.gradient_scale == 1 ? gradient : gradient * step.gradient_scale;
  state.first_moment.lerp_(scaled, 1 - step.beta1);
  state.second_moment.mul_(step.beta2).addcmul_(scaled, scaled, 1 - step.beta2);
  const Tensor spread = (state.second_moment / (1 - std::pow(step.beta2, step.step))).sqrt_().add_(step.epsilon);
  if (step.weight_decay != 0) state.parameter.mul_(1 - step.learning_rate * step.weight_decay);
  state.parameter.addcdiv_(state.first_moment, spread, -step.learning_rate / (1 - std::pow(step.beta1, step.step)));
  update_average(state, step.average_weight);
}

void update_average(const AdamState& state, double weight) {
  if (!state.average.defined()) return;
  state.average.copy_(state.parameter.where(state.parameter.isneginf(), state.average.lerp(state.parameter, weight)));
}

}  // namespace lvzoo::kernels::plain
