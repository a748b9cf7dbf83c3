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
    const Vector low = exp2_of_product(tilt, load(weight(parent)));
    return {low, hn::Mul(low, load(weight(parent) + lanes))};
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
      const Vector least_share =
          hn::Min(at.load(layer.shares + place), at.load(layer.shares + layer.rows * layer.children + place));
      const auto helps =
          hn::Or(hn::Lt(hn::MulAdd(hn::Sub(proposal, xi), mean, log_total), at.load(layer.log_total + place)),
                 hn::Eq(least_share, all(0)));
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
      : group_(group), width_(hwy::RoundUpTo(group.children, lanes)), state_(fields * width_), settled_(2 * width_) {}

  void open(int64_t row) {
    const int64_t place = row * group_.children;
    for_vectors(0, group_.children, [&](auto at) HWY_ATTR {
      float* own = &state_[fields * at.offset];
      store(tilt_in_bits(at.load(group_.xi + place)), own + tilt * lanes);
      store(at.inside_or(at.load(group_.shares + place), 1), own + rest_low * lanes);
      store(at.load(group_.shares + group_.rows * group_.children + place), own + rest_high * lanes);
      for (const int field : {ratio_low, ratio_high, growth}) store(all(1), own + field * lanes);
      keep(LongProduct::one(), at.offset);
    });
    moved_to(0, 1);
  }

  // The derivative of minus the children's log-totals in the mean of a parent, which now has these probabilities.
  HWY_NOINLINE float slope(int64_t parent, float on, float off) {
    constexpr int64_t run = 16 * lanes;
    const float* weights = group_.outgoing + parent * outgoing_stride(group_.children);
    const float* rising = group_.rising + parent * outgoing_stride(group_.children);
    const float last_on = last_on_, last_off = last_off_;
    float* const state = state_.data();
    Vector sum = all(0);
    // Two loops, because one chain of dependencies of their joint length would leave the processor idle.
    for (int64_t first = 0; first < width_; first += run) {
      const int64_t last = std::min(width_, first + run);
      alignas(64) float lows[run];
      for (int64_t child = first; child < last; child += lanes)
        store(exp2_of_product(load(state + fields * child + tilt * lanes), load(weights + child)),
              &lows[child - first]);
      for (int64_t child = first; child < last; child += lanes) {
        float* own = state + fields * child;
        const Tilted moments = moments_of(own, last_on, last_off);
        const Vector total = hn::Add(moments.low, moments.high), low = load(&lows[child - first]);
        const Tilted ratios{low, hn::Mul(low, load(rising + child))}, factors = ratios.factors(on, off);
        const Vector scale = hn::Div(all(1), hn::Mul(hn::Mul(factors.low, factors.high), total));
        const Tilted rest = moments * Tilted{factors.high, factors.low};
        const Vector change =
            hn::MulAdd(rest.low, hn::Sub(all(1), ratios.low), hn::Mul(rest.high, hn::Sub(all(1), ratios.high)));
        store(ratios.low, own + ratio_low * lanes);
        store(ratios.high, own + ratio_high * lanes);
        store(hn::Mul(load(own + growth * lanes), total), own + growth * lanes);
        store(hn::Mul(rest.low, scale), own + rest_low * lanes);
        store(hn::Mul(rest.high, scale), own + rest_high * lanes);
        sum = hn::MulAdd(change, scale, sum);
      }
    }
    for (int64_t child = 0; parent % 4 == 3 && child < width_; child += lanes) keep(settle(child), child);
    return hn::ReduceSum(tag, sum);
  }

  // The new probabilities of the parent whose slope was last taken.
  void moved_to(float on, float off) { std::tie(last_on_, last_off_) = std::pair(on, off); }

  void close(int64_t row) {
    const int64_t place = row * group_.children;
    for_vectors(0, group_.children, [&](auto at) HWY_ATTR {
      const Tilted moments = moments_of(&state_[fields * at.offset], last_on_, last_off_);
      const Vector total = hn::Add(moments.low, moments.high);
      LongProduct product = settle(at.offset);
      product.multiply(total);
      at.store(hn::Add(at.load(group_.log_total + place), product.logs()), group_.log_total + place);
      at.store(hn::Div(moments.low, total), group_.shares + place);
      at.store(hn::Div(moments.high, total), group_.shares + group_.rows * group_.children + place);
    });
  }

 private:
  // The vectors that each vector of children has. `growth` is that of the total since it was last settled.
  enum Field { tilt, rest_low, rest_high, ratio_low, ratio_high, growth, fields };

  static HWY_INLINE Tilted moments_of(const float* own, float on, float off) {
    return Tilted{load(own + rest_low * lanes), load(own + rest_high * lanes)} *
           Tilted{load(own + ratio_low * lanes), load(own + ratio_high * lanes)}.factors(on, off);
  }

  HWY_INLINE void keep(const LongProduct& product, int64_t child) {
    store(product.mantissa, &settled_[2 * child]);
    store(hn::BitCast(tag, product.exponent), &settled_[2 * child + lanes]);
  }

  HWY_INLINE LongProduct settle(int64_t child) {
    float* recent = &state_[fields * child + growth * lanes];
    LongProduct product{load(&settled_[2 * child]),
                        hn::BitCast(LongProduct::integers, load(&settled_[2 * child + lanes]))};
    product.multiply(load(recent));
    store(all(1), recent);
    return product;
  }

  const Activations& group_;
  int64_t width_;
  AlignedFloats state_;
  AlignedFloats settled_;  // a LongProduct for each vector of children
  float last_on_ = 0, last_off_ = 1;
};

void mean_field_sweep(const MeanFieldSweep& sweep, int64_t begin, int64_t end) {
  const Activations& below = sweep.groups.front();
  const int64_t units = below.parents;
  std::vector<MovingChildren> groups(sweep.groups.begin(), sweep.groups.end());
  for (int64_t row = begin; row < end; ++row) {
    for (MovingChildren& group : groups) group.open(row);
    for (int64_t unit = 0; unit < units; ++unit) {
      const int64_t place = row * units + unit;
      float slope = sweep.field[place];
      for (MovingChildren& group : groups) slope += group.slope(unit, below.on[place], below.off[place]);
      const float odds = std::exp(sweep.logits[place] = std::clamp(slope, -sweep.surest, sweep.surest));
      const float off = 1 / (1 + odds), on = odds * off;
      for (MovingChildren& group : groups) group.moved_to(on, off);
      if (groups.size() == 1) continue;
      const float* lateral = sweep.groups[1].outgoing + unit * outgoing_stride(units);
      add_scaled(lateral, on - below.on[place], units, sweep.field + row * units);
    }
    for (MovingChildren& group : groups) group.close(row);
  }
}

}  // namespace lvzoo::kernels::simd::HWY_NAMESPACE
