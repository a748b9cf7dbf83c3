// A child with logit a and probabilities (on, off) = (sigmoid(a), sigmoid(-a)) has
//   softplus(a + w) - softplus(a) = log(off + on exp(w)),
// so with exp(w) tabulated, trying a flip takes a product of such factors and one logarithm.

namespace lvzoo::kernels::simd::HWY_NAMESPACE {

// A product beyond the range of float32: after each multiplication, its exponent is moved into an integer.
struct LongProduct {
  static constexpr hn::RebindToSigned<decltype(tag)> integers{};
  Vector mantissa;
  hn::Vec<decltype(integers)> exponent;

  static HWY_INLINE LongProduct one() { return {all(1), hn::Zero(integers)}; }

  // The factor may be a product of four that each lie within exp(largest_fused_weight) of 1.
  HWY_INLINE void multiply(Vector factor) {
    const auto bits = hn::BitCast(integers, hn::Mul(mantissa, factor));
    exponent = hn::Add(exponent, hn::Sub(hn::ShiftRight<23>(bits), hn::Set(integers, 127)));
    mantissa = hn::Or(hn::BitCast(tag, hn::And(bits, hn::Set(integers, 0x7FFFFF))), all(1));
  }
  HWY_INLINE Vector logs() const {
    return hn::MulAdd(hn::ConvertTo(tag, exponent), all(std::numbers::ln2_v<float>), hn::Log(tag, mantissa));
  }
  HWY_INLINE float log_of_all_lanes() const {
    float mantissas[lanes];
    store(mantissa, mantissas);
    float whole = 1;
    for (const float each : mantissas) whole *= each;
    return std::log(whole) + std::numbers::ln2_v<float> * static_cast<float>(hn::ReduceSum(integers, exponent));
  }
};

struct ChildProbabilities {
  float* on;
  float* off;

  HWY_INLINE Vector factor(const float* ratios, int64_t at) const {
    return hn::MulAdd(load(on + at), load(ratios + at), load(off + at));
  }

  HWY_INLINE float log_product(const float* ratios, int64_t width) const {
    LongProduct product = LongProduct::one();
    for (int64_t at = 0; at < width; at += 4 * lanes) {
      product.multiply(hn::Mul(hn::Mul(factor(ratios, at), factor(ratios, at + lanes)),
                               hn::Mul(factor(ratios, at + 2 * lanes), factor(ratios, at + 3 * lanes))));
    }
    return product.log_of_all_lanes();
  }

  HWY_INLINE void flip(const float* ratios, int64_t width) const {
    for (int64_t at = 0; at < width; at += lanes) {
      const Vector scale = hn::Div(all(1), factor(ratios, at));
      store(hn::Mul(hn::Mul(load(on + at), load(ratios + at)), scale), on + at);
      store(hn::Mul(load(off + at), scale), off + at);
    }
  }
};

void gibbs_sweep(const GibbsSweep& sweep, int64_t begin, int64_t end) {
  constexpr int64_t together = 4;  // rows that share each unit's ratios while those are in the cache
  const int64_t stride = outgoing_stride(sweep.children);
  const int64_t width = (sweep.children + 4 * lanes - 1) / (4 * lanes) * (4 * lanes);
  std::vector<float> on(together * stride, 0);
  std::vector<float> off(together * stride, 1);
  const auto children_of = [&](int64_t i) { return ChildProbabilities{&on[i * stride], &off[i * stride]}; };
  for (int64_t first = begin; first < end; first += together) {
    const int64_t rows = std::min(together, end - first);
    for (int64_t i = 0; i < rows; ++i) {
      const float* logits = sweep.child_logits + (first + i) * sweep.children;
      const ChildProbabilities children = children_of(i);
      for_vectors(0, sweep.children, [&](auto at) HWY_ATTR {
        at.store(sigmoid(at.load(logits)), children.on);
        at.store(sigmoid(hn::Neg(at.load(logits))), children.off);
      });
    }
    for (int64_t unit = 0; unit < sweep.units; ++unit) {
      for (int64_t i = 0; i < rows; ++i) {
        const int64_t place = (first + i) * sweep.units + unit;
        const bool is_on = sweep.state[place] > 0;
        const float* ratios = (is_on ? sweep.falling : sweep.rising) + unit * stride;
        const float log_odds = (is_on ? -sweep.field[place] : sweep.field[place]) -
                               sweep.power * children_of(i).log_product(ratios, width);
        if (log_odds <= sweep.thresholds[place]) continue;
        sweep.state[place] = is_on ? 0 : 1;
        children_of(i).flip(ratios, width);
      }
    }
  }
}

}  // namespace lvzoo::kernels::simd::HWY_NAMESPACE
