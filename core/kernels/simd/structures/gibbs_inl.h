// A child with logit a and probabilities (on, off) = (sigmoid(a), sigmoid(-a)) has
//   softplus(a + w) - softplus(a) = log(off + on exp(w)),
// so with exp(w) tabulated, trying a flip takes a product of such factors and one logarithm. A unit whose weights are
// too large for that is tried on the logits themselves.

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

// The children of one row, as its units flip.
class SweptChildren {
 public:
  explicit SweptChildren(const GibbsSweep& sweep)
      : sweep_(sweep),
        stride_(outgoing_stride(sweep.children)),
        width_((sweep.children + 4 * lanes - 1) / (4 * lanes) * (4 * lanes)),
        logits_(stride_),
        flipped_(stride_),
        on_(stride_, 0),
        off_(stride_, 1) {}

  HWY_INLINE void begin_row(int64_t row) {
    std::copy_n(sweep_.child_logits + row * sweep_.children, sweep_.children, logits_.data());
    refresh_probabilities();
  }

  // What a flip would add to the sum of softplus(logit).
  HWY_INLINE float softplus_gain(int64_t unit, bool is_on) {
    if (is_tabulated(unit)) return probabilities().log_product(ratios(unit, is_on), width_);
    const float* weights = sweep_.outgoing + unit * stride_;
    const Vector direction = all(is_on ? -1 : 1);
    Vector gain = all(0);
    for (int64_t at = 0; at < width_; at += lanes) {
      const Vector before = load(&logits_[at]), after = hn::MulAdd(direction, load(weights + at), before);
      store(after, &flipped_[at]);
      gain = hn::Add(gain, hn::Sub(hn::Max(after, all(0)), hn::Max(before, all(0))));
    }
    if (!excess_) excess_ = softplus_excess(logits_.data(), sweep_.children);
    return hn::ReduceSum(tag, gain) + (softplus_excess(flipped_.data(), sweep_.children) - *excess_);
  }

  HWY_INLINE void flip(int64_t unit, bool is_on) {
    // A probability that has underflowed, at exp(-87), stays 0. Within this reach and one trial more, it cannot matter.
    constexpr float longest_reach = 70 - largest_fused_weight;
    add_scaled(sweep_.outgoing + unit * stride_, is_on ? -1 : 1, width_, logits_.data());
    excess_.reset();
    reach_ += sweep_.largest_weights[unit];
    if (is_tabulated(unit) && reach_ <= longest_reach) {
      probabilities().flip(ratios(unit, is_on), width_);
    } else {
      refresh_probabilities();
    }
  }

 private:
  bool is_tabulated(int64_t unit) const { return sweep_.largest_weights[unit] <= largest_fused_weight; }
  const float* ratios(int64_t unit, bool is_on) const {
    return (is_on ? sweep_.falling : sweep_.rising) + unit * stride_;
  }
  ChildProbabilities probabilities() { return {on_.data(), off_.data()}; }

  HWY_INLINE void refresh_probabilities() {
    for_vectors(0, sweep_.children, [&](auto at) HWY_ATTR {
      at.store(sigmoid(at.load(logits_.data())), on_.data());
      at.store(sigmoid(hn::Neg(at.load(logits_.data()))), off_.data());
    });
    excess_.reset();
    reach_ = 0;
  }

  const GibbsSweep& sweep_;
  int64_t stride_, width_;
  AlignedFloats logits_, flipped_, on_, off_;
  std::optional<float> excess_;  // softplus_excess of the logits
  float reach_ = 0;              // the most that a logit can have moved since the probabilities were computed from it
};

void gibbs_sweep(const GibbsSweep& sweep, int64_t begin, int64_t end) {
  constexpr int64_t together = 4;  // rows that share each unit's ratios while those are in the cache
  std::vector<SweptChildren> children(together, SweptChildren(sweep));
  for (int64_t first = begin; first < end; first += together) {
    const int64_t rows = std::min(together, end - first);
    for (int64_t i = 0; i < rows; ++i) children[i].begin_row(first + i);
    for (int64_t unit = 0; unit < sweep.units; ++unit) {
      for (int64_t i = 0; i < rows; ++i) {
        const int64_t place = (first + i) * sweep.units + unit;
        const bool is_on = sweep.state[place] > 0;
        const float log_odds =
            (is_on ? -sweep.field[place] : sweep.field[place]) - sweep.power * children[i].softplus_gain(unit, is_on);
        if (!(log_odds > sweep.thresholds[place])) continue;
        sweep.state[place] = is_on ? 0 : 1;
        children[i].flip(unit, is_on);
      }
    }
  }
}

}  // namespace lvzoo::kernels::simd::HWY_NAMESPACE
