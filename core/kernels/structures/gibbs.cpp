#include <lvzoo/core/kernels/adapter.h>
#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/core/kernels/structures/belief_net.h>

namespace lvzoo::kernels {
namespace {

Tensor padded_outgoing(const Tensor& weight) {
  const int64_t children = weight.size(0);
  return torch::constant_pad_nd(transposed(weight.detach()), {0, simd::outgoing_stride(children) - children})
      .contiguous();
}

}  // namespace

Connections::Connections(const Tensor& weights) : weight(weights) {
  if (!fusable(weight)) return;
  const auto [least, greatest] = weight.detach().aminmax();
  const bool fits =
      -least.item<float>() <= simd::largest_fused_weight && greatest.item<float>() <= simd::largest_fused_weight;
  if (!fits) return;
  outgoing = padded_outgoing(weight);
  rising = outgoing.exp();
}

Tensor gibbs_sweep(const Tensor& bits, const Tensor& field, const Tensor& children, const Tensor& child_logits,
                   const Tensor& weight, double power, const Tensor& uniform) {
  const torch::NoGradGuard no_grad;
  if (!fusable(bits, child_logits) || !fusable(weight)) {
    return plain::gibbs_sweep(bits, field, children, child_logits, weight, power, uniform);
  }
  const int64_t units = weight.size(1);
  const int64_t width = weight.size(0);
  const int64_t rows = bits.numel() / units;
  TORCH_CHECK(bits.size(-1) == units && uniform.sizes() == bits.sizes() && child_logits.numel() == rows * width,
              "gibbs_sweep: the shapes do not fit");
  const Tensor outgoing = padded_outgoing(weight);
  Tensor state = bits.clone(c10::MemoryFormat::Contiguous);
  const Tensor whole_field =
      (field + power * kernels::linear(children, outgoing.narrow(1, 0, width), {})).expand_as(bits).contiguous();
  const Tensor thresholds = uniform.logit().contiguous();
  const Tensor logits = child_logits.contiguous();
  const Tensor rising = outgoing.exp(), falling = rising.reciprocal();
  const Tensor largest_weights = outgoing.abs().amax(1);
  const simd::GibbsSweep sweep{units,
                               width,
                               floats(state),
                               floats(whole_field),
                               floats(thresholds),
                               floats(logits),
                               floats(outgoing),
                               floats(rising),
                               floats(falling),
                               floats(largest_weights),
                               static_cast<float>(power)};
  constexpr int64_t products_for_a_thread = 1 << 18;
  run_ranges(rows, parts_for(rows * weight.numel(), products_for_a_thread), 1,
             [&](int64_t begin, int64_t end) { simd::gibbs_sweep(sweep, begin, end); });
  return state;
}

Tensor plain::gibbs_sweep(const Tensor& bits, const Tensor& field, const Tensor& children, const Tensor& child_logits,
                          const Tensor& weight, double power, const Tensor& uniform) {
  const torch::NoGradGuard no_grad;
  Tensor state = bits.clone();
  const Tensor logits = child_logits.clone();
  Tensor score = bernoulli_log_prob(logits, children).unsqueeze(-1);
  for (int64_t unit = 0; unit < state.size(-1); ++unit) {
    const Tensor direction = 1 - 2 * state.narrow(-1, unit, 1);
    const Tensor flipped =
        bernoulli_log_prob(logits.addcmul(direction, weight.select(1, unit)), children).unsqueeze(-1);
    const Tensor flips =
        uniform.narrow(-1, unit, 1) < (direction * field.narrow(-1, unit, 1) + power * (flipped - score)).sigmoid();
    state.narrow(-1, unit, 1).add_(direction * flips);
    logits.addcmul_(direction * flips, weight.select(1, unit));
    score = flipped.where(flips, score);
  }
  return state;
}

}  // namespace lvzoo::kernels
