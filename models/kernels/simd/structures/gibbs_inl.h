// A child with logit a and probabilities (on, off) = (sigmoid(a), sigmoid(-a)) has
//   softplus(a + w) - softplus(a) = log(off + on exp(w)),
// so with exp(w) tabulated, trying a flip takes a product of such factors and one logarithm.

namespace lvzoo::kernels::simd::HWY_NAMESPACE {

struct ChildProbabilities {
  float* on;
  float* off;

  HWY_INLINE Vector factor(const float* ratios, int64_t at) const {
    return hn::MulAdd(load(on + at), load(ratios + at), load(off + at));
  }

  // Four factors fit a float, so after every four the product's exponent is moved into an integer.
  HWY_INLINE float log_product(const float* ratios, int64_t width) const {
    constexpr hn::RebindToSigned<decltype(tag)> integers;
    Vector product = all(1);
    auto exponents = hn::Zero(integers);
    for (int64_t at = 0; at < width; at += 4 * lanes) {
      const Vector four = hn::Mul(hn::Mul(factor(ratios, at), factor(ratios, at + lanes)),
                                  hn::Mul(factor(ratios, at + 2 * lanes), factor(ratios, at + 3 * lanes)));
      const auto bits = hn::BitCast(integers, hn::Mul(product, four));
      exponents = hn::Add(exponents, hn::Sub(hn::ShiftRight<23>(bits), hn::Set(integers, 127)));
      product = hn::Or(hn::BitCast(tag, hn::And(bits, hn::Set(integers, 0x7FFFFF))), all(1));
    }
    float mantissas[lanes];
    store(product, mantissas);
    float whole = 1;
    for (const float mantissa : mantissas) whole *= mantissa;
    return std::log(whole) + 0.693147181F * static_cast<float>(hn::ReduceSum(integers, exponents));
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
  const int64_t stride = gibbs_stride(sweep.children);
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
