#include <lvzoo/models/kernels/adapter.h>
#include <lvzoo/models/kernels/kernels.h>

namespace lvzoo::kernels {

Tensor gibbs_sweep(const Tensor& bits, const Tensor& field, const Tensor& children, const Tensor& child_logits,
                   const Tensor& weight, double power, const Tensor& uniform) {
  const torch::NoGradGuard no_grad;
  if (!fusable(bits, child_logits, weight) || !(weight.abs().max().item<float>() <= simd::largest_gibbs_weight)) {
    return plain::gibbs_sweep(bits, field, children, child_logits, weight, power, uniform);
  }
  const int64_t units = weight.size(1);
  const int64_t width = weight.size(0);
  const int64_t rows = bits.numel() / units;
  TORCH_CHECK(bits.size(-1) == units && uniform.sizes() == bits.sizes() && child_logits.numel() == rows * width,
              "gibbs_sweep: the shapes do not fit");
  Tensor state = bits.clone(c10::MemoryFormat::Contiguous);
  const Tensor outgoing = transposed(weight);
  const Tensor whole_field = (field + power * kernels::linear(children, outgoing, {})).expand_as(bits).contiguous();
  const Tensor thresholds = uniform.logit().contiguous();
  const Tensor logits = child_logits.contiguous();
  const Tensor rising = torch::constant_pad_nd(outgoing, {0, simd::gibbs_stride(width) - width}).exp_();
  const Tensor falling = rising.reciprocal();
  const simd::GibbsSweep sweep{
      units,          width,          floats(state),   floats(whole_field),      floats(thresholds),
      floats(logits), floats(rising), floats(falling), static_cast<float>(power)};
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
