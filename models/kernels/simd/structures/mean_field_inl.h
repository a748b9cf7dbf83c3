// A parent that is on with probability `on` puts the factor off + on exp(t w) into E exp(t a). The two tilts t = -xi
// and 1 - xi share one exponential, since exp(w) is tabulated, and a product of factors takes one logarithm.

namespace lvzoo::kernels::simd::HWY_NAMESPACE {

// 2^(a b), to 2e-7 of its value, where that is a normal number.
HWY_INLINE Vector exp2_of_product(Vector a, Vector b) {
  constexpr hn::RebindToSigned<decltype(tag)> integers;
  const Vector rounder = all(0x1.8p23F), rounded = hn::MulAdd(a, b, rounder);
  const Vector rest = hn::MulSub(a, b, hn::Sub(rounded, rounder));
  Vector series = all(0.001326472731F);
  for (const float term : {0.009671512991F, 0.05550733581F, 0.24022242427F, 0.69314700365F, 1.0F})
    series = hn::MulAdd(series, rest, all(term));
  return hn::BitCast(tag, hn::Add(hn::BitCast(integers, series), hn::ShiftLeft<23>(hn::BitCast(integers, rounded))));
}

HWY_INLINE Vector tilt_in_bits(Vector xi) { return hn::Mul(xi, all(-std::numbers::log2e_v<float>)); }

// One value for each of the two tilts.
struct Tilted {
  Vector low, high;

  HWY_INLINE Tilted factors(float on, float off) const {
    return {hn::MulAdd(all(on), low, all(off)), hn::MulAdd(all(on), high, all(off))};
  }
  HWY_INLINE Tilted operator*(const Tilted& other) const {
    return {hn::Mul(low, other.low), hn::Mul(high, other.high)};
  }
};

HWY_INLINE Tilted tilted_ratios(Vector tilt, const float* weight, const float* rising) {
  const Vector low = exp2_of_product(tilt, load(weight));
  return {low, hn::Mul(low, load(rising))};
}

// The weights into one vector of children, gathered so that they stay in the first-level cache for all rows.
class Strip {
 public:
  explicit Strip(const Activations& layer) : layer_(layer), tables_(2 * lanes * layer.parents) {}

  void gather(int64_t first_child) {
    const int64_t stride = outgoing_stride(layer_.children);
    for (int64_t parent = 0; parent < layer_.parents; ++parent) {
      store(load(layer_.outgoing + parent * stride + first_child), &tables_[2 * lanes * parent]);
      store(load(layer_.rising + parent * stride + first_child), &tables_[2 * lanes * parent + lanes]);
    }
  }

  const float* weight(int64_t parent) const { return tables_.data() + 2 * lanes * parent; }
  HWY_INLINE Tilted ratios(Vector tilt, int64_t parent) const {
    return tilted_ratios(tilt, weight(parent), weight(parent) + lanes);
  }

  HWY_NOINLINE Tilted log_moments(int64_t row, Vector xi) const {
    const float *on = layer_.on + row * layer_.parents, *off = layer_.off + row * layer_.parents;
    const Vector tilt = tilt_in_bits(xi);
    const auto factors = [&](int64_t parent) HWY_ATTR { return ratios(tilt, parent).factors(on[parent], off[parent]); };
    LongProduct low = LongProduct::one(), high = low;
    const auto take = [&](const Tilted& factor) HWY_ATTR {
      low.multiply(factor.low);
      high.multiply(factor.high);
    };
    int64_t parent = 0;
    for (; parent + 4 <= layer_.parents; parent += 4)
      take((factors(parent) * factors(parent + 1)) * (factors(parent + 2) * factors(parent + 3)));
    for (; parent < layer_.parents; ++parent) take(factors(parent));
    return {low.logs(), high.logs()};
  }

 private:
  const Activations& layer_;
  AlignedFloats tables_;  // [parents, 2, lanes]
};

void tilted_moments(const Activations& layer, int64_t begin, int64_t end, float* moments) {
  Strip strip(layer);
  for_vectors(begin, end, [&](auto at) HWY_ATTR {
    strip.gather(at.offset);
    for (int64_t row = 0; row < layer.rows; ++row) {
      const Tilted found = strip.log_moments(row, at.load(layer.xi + row * layer.children));
      at.store(found.low, moments + row * layer.children);
      at.store(found.high, moments + (layer.rows + row) * layer.children);
    }
  });
}

void tilted_moments_gradient(const Activations& layer, int64_t begin, int64_t end, const float* upstream, float* out) {
  Strip strip(layer);
  const int64_t parents = layer.parents;
  AlignedFloats buffer(lanes * parents);
  float* sums = buffer.data();
  for_vectors(begin, end, [&](auto at) HWY_ATTR {
    strip.gather(at.offset);
    std::ranges::fill(buffer, 0.0F);
    for (int64_t row = 0; row < layer.rows; ++row) {
      const float *on = layer.on + row * parents, *off = layer.off + row * parents;
      const Vector xi = at.load(layer.xi + row * layer.children), tilt = tilt_in_bits(xi);
      const Tilted pull =
          Tilted{hn::Neg(xi), hn::Sub(all(1), xi)} *
          Tilted{at.load(upstream + row * layer.children), at.load(upstream + (layer.rows + row) * layer.children)};
      for (int64_t parent = 0; parent < parents; ++parent) {
        const Tilted ratios = strip.ratios(tilt, parent), factors = ratios.factors(on[parent], off[parent]);
        const Tilted terms = pull * ratios;
        const Vector both = hn::MulAdd(terms.low, factors.high, hn::Mul(terms.high, factors.low));
        const Vector scale = hn::Div(all(on[parent]), hn::Mul(factors.low, factors.high));
        store(hn::MulAdd(both, scale, load(sums + parent * lanes)), sums + parent * lanes);
      }
    }
    for (int64_t parent = 0; parent < parents; ++parent)
      store(load(sums + parent * lanes), out + parent * outgoing_stride(layer.children) + at.offset);
  });
}

// The mean and the variance of the parents' share of the activations, for several rows at once.
template <int... Row>
HWY_INLINE void mean_and_variance(const Strip& strip, int64_t parents, const float* on, const float* spread,
                                  float* out) {
  Vector means[] = {all(0 * Row)...}, variances[] = {all(0 * Row)...};
  for (int64_t parent = 0; parent < parents; ++parent) {
    const Vector weight = load(strip.weight(parent)), square = hn::Mul(weight, weight);
    ((means[Row] = hn::MulAdd(all(on[Row * parents + parent]), weight, means[Row]),
      variances[Row] = hn::MulAdd(all(spread[Row * parents + parent]), square, variances[Row])),
     ...);
  }
  ((store(means[Row], out + 2 * Row * lanes), store(variances[Row], out + (2 * Row + 1) * lanes)), ...);
}

void tighten(const Activations& layer, int64_t begin, int64_t end, const float* bias) {
  Strip strip(layer);
  const int64_t parents = layer.parents;
  std::vector<float> spreads(layer.rows * parents), statistics(2 * lanes * layer.rows);
  for (size_t i = 0; i < spreads.size(); ++i) spreads[i] = layer.on[i] * layer.off[i];
  for_vectors(begin, end, [&](auto at) HWY_ATTR {
    strip.gather(at.offset);
    for (int64_t row = 0; row < layer.rows; row += row + 4 <= layer.rows ? 4 : 1) {
      const auto loop = row + 4 <= layer.rows ? mean_and_variance<0, 1, 2, 3> : mean_and_variance<0>;
      loop(strip, parents, layer.on + row * parents, spreads.data() + row * parents, &statistics[2 * lanes * row]);
    }
    for (int64_t row = 0; row < layer.rows; ++row) {
      const int64_t place = row * layer.children;
      const Vector own = at.load(bias + place), xi = at.load(layer.xi + place);
      const Vector mean = hn::Add(own, load(&statistics[2 * lanes * row]));
      const Vector variance = load(&statistics[2 * lanes * row + lanes]);
      const Vector target = sigmoid(hn::MulAdd(hn::Sub(all(0.5), xi), variance, mean));
      const Vector curvature = hn::MulAdd(variance, hn::NegMulAdd(target, target, target), all(1));
      const Vector proposal = hn::Add(xi, hn::Div(hn::Sub(target, xi), curvature));

      const Tilted moments = strip.log_moments(row, proposal);
      const Vector log_odds = hn::Add(own, hn::Sub(moments.high, moments.low));
      const Vector softplus =
          hn::Add(hn::Max(log_odds, all(0)), hn::Log(tag, hn::Add(all(1), exp_minus_abs(log_odds))));
      const Vector log_total = hn::Add(hn::NegMulAdd(proposal, own, moments.low), softplus);
      const auto helps = hn::Lt(hn::MulAdd(hn::Sub(proposal, xi), mean, log_total), at.load(layer.log_total + place));
      const auto keep = [&](Vector value, float* array)
                            HWY_ATTR { at.store(hn::IfThenElse(helps, value, at.load(array + place)), array + place); };
      keep(proposal, layer.xi);
      keep(log_total, layer.log_total);
      keep(sigmoid(hn::Neg(log_odds)), layer.shares);
      keep(sigmoid(log_odds), layer.shares + layer.rows * layer.children);
    }
  });
}

// One row of a group of children while their parents move one by one. Between moves it holds each child's two
// moments without the factors of the last parent, as shares of their total with them.
class MovingChildren {
 public:
  explicit MovingChildren(const Activations& group)
      : group_(group), width_(hwy::RoundUpTo(group.children, lanes)), state_(fields * width_) {}

  void open(int64_t row, const float* values) {
    const int64_t place = row * group_.children;
    for_vectors(0, group_.children, [&](auto at) HWY_ATTR {
      float* own = &state_[fields * at.offset];
      const Vector xi = at.load(group_.xi + place);
      store(tilt_in_bits(xi), own + tilt * lanes);
      store(hn::Sub(at.load(values + place), xi), own + residual * lanes);
      store(at.inside_or(at.load(group_.shares + place), 1), own + rest_low * lanes);
      store(at.load(group_.shares + group_.rows * group_.children + place), own + rest_high * lanes);
      for (const int field : {ratio_low, ratio_high, growth, mantissa}) store(all(1), own + field * lanes);
      store(all(0), own + exponent * lanes);
    });
    moved_to(0, 1);
  }

  // The derivative of the children's terms of the bound in the mean of a parent, which now has these probabilities.
  HWY_NOINLINE float slope(int64_t parent, float on, float off) {
    const float* weights = group_.outgoing + parent * outgoing_stride(group_.children);
    const float* rising = group_.rising + parent * outgoing_stride(group_.children);
    const float last_on = last_on_, last_off = last_off_;
    Vector sum = all(0);
    float* own = state_.data();
    for (int64_t child = 0, width = width_; child < width; child += lanes, own += fields * lanes) {
      const Tilted moments = moments_of(own, last_on, last_off);
      const Vector total = hn::Add(moments.low, moments.high);
      const Tilted ratios = tilted_ratios(load(own + tilt * lanes), weights + child, rising + child);
      const Tilted factors = ratios.factors(on, off);
      const Vector scale = hn::Div(all(1), hn::Mul(hn::Mul(factors.low, factors.high), total));
      const Tilted rest = moments * Tilted{hn::Mul(factors.high, scale), hn::Mul(factors.low, scale)};
      Vector change = hn::Mul(load(own + residual * lanes), load(weights + child));
      change = hn::MulAdd(rest.low, hn::Sub(all(1), ratios.low), change);
      sum = hn::Add(sum, hn::MulAdd(rest.high, hn::Sub(all(1), ratios.high), change));
      store(rest.low, own + rest_low * lanes);
      store(rest.high, own + rest_high * lanes);
      store(ratios.low, own + ratio_low * lanes);
      store(ratios.high, own + ratio_high * lanes);
      store(hn::Mul(load(own + growth * lanes), total), own + growth * lanes);
    }
    if (parent % 4 == 3) {
      for (own = state_.data(); own != state_.data() + state_.size(); own += fields * lanes) settle(own);
    }
    return hn::ReduceSum(tag, sum);
  }

  // The new probabilities of the parent whose slope was last taken.
  void moved_to(float on, float off) { std::tie(last_on_, last_off_) = std::pair(on, off); }

  void close(int64_t row) {
    const int64_t place = row * group_.children;
    for_vectors(0, group_.children, [&](auto at) HWY_ATTR {
      float* own = &state_[fields * at.offset];
      const Tilted moments = moments_of(own, last_on_, last_off_);
      const Vector total = hn::Add(moments.low, moments.high);
      LongProduct product = settle(own);
      product.multiply(total);
      at.store(hn::Add(at.load(group_.log_total + place), product.logs()), group_.log_total + place);
      at.store(hn::Div(moments.low, total), group_.shares + place);
      at.store(hn::Div(moments.high, total), group_.shares + group_.rows * group_.children + place);
    });
  }

 private:
  // The vectors that each vector of children has. The total has grown by growth * mantissa * 2^exponent.
  enum Field { tilt, residual, rest_low, rest_high, ratio_low, ratio_high, growth, mantissa, exponent, fields };

  static HWY_INLINE Tilted moments_of(const float* own, float on, float off) {
    return Tilted{load(own + rest_low * lanes), load(own + rest_high * lanes)} *
           Tilted{load(own + ratio_low * lanes), load(own + ratio_high * lanes)}.factors(on, off);
  }

  static HWY_INLINE LongProduct settle(float* own) {
    LongProduct product{load(own + mantissa * lanes), hn::BitCast(LongProduct::integers, load(own + exponent * lanes))};
    product.multiply(load(own + growth * lanes));
    store(all(1), own + growth * lanes);
    store(product.mantissa, own + mantissa * lanes);
    store(hn::BitCast(tag, product.exponent), own + exponent * lanes);
    return product;
  }

  const Activations& group_;
  int64_t width_;
  AlignedFloats state_;
  float last_on_ = 0, last_off_ = 1;
};

void mean_field_sweep(const MeanFieldSweep& sweep, int64_t begin, int64_t end) {
  const auto chance = [](float logit) { return 1 / (1 + std::exp(-logit)); };
  const int64_t units = sweep.groups.front().parents;
  std::vector<MovingChildren> groups(sweep.groups.begin(), sweep.groups.end());
  std::vector<float> activation(units);
  for (int64_t row = begin; row < end; ++row) {
    float* logits = sweep.logits + row * units;
    std::copy_n(sweep.activation + row * units, units, activation.begin());
    for (size_t i = 0; i < groups.size(); ++i) groups[i].open(row, sweep.values[i]);
    for (int64_t unit = 0; unit < units; ++unit) {
      const float on = chance(logits[unit]), off = chance(-logits[unit]);
      float slope = activation[unit];
      for (MovingChildren& group : groups) slope += group.slope(unit, on, off);
      slope = logits[unit] = std::clamp(slope, -sweep.surest, sweep.surest);
      for (MovingChildren& group : groups) group.moved_to(chance(slope), chance(-slope));
      if (groups.size() > 1)
        add_scaled(sweep.groups[1].outgoing + unit * outgoing_stride(units), chance(slope) - on, units,
                   activation.data());
    }
    for (MovingChildren& group : groups) group.close(row);
  }
}

}  // namespace lvzoo::kernels::simd::HWY_NAMESPACE
