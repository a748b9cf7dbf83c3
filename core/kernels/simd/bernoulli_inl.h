// The Bernoulli log-density as (v a - max(a, 0)) - log(1 + exp(-|a|)): the first term cancels element by element, so
// large logits cost no precision, and the second is shared by all values that meet the same logits.

namespace lvzoo::kernels::simd::HWY_NAMESPACE {

// The sum of log(1 + exp(-|a|)), as the logarithm of a product. Each factor is at most 2, so 120 of them fit a lane.
HWY_INLINE float softplus_excess(const float* logits, int64_t width) {
  constexpr int64_t run = std::min<int64_t>(120 * lanes, 960);
  double excess = 0;
  for (int64_t first = 0; first < width; first += run) {
    Vector product = all(1);
    for_vectors(first, std::min(width, first + run), [&](auto at) HWY_ATTR {
      product = hn::MulAdd(product, at.inside_or(exp_minus_abs(at.load(logits)), 0), product);
    });
    float factors[lanes];
    store(product, factors);
    double whole = 1;
    for (const float factor : factors) whole *= factor;
    excess += std::log(whole);
  }
  return static_cast<float>(excess);
}

void bernoulli_log_prob(const Bernoulli& pairs, int64_t begin, int64_t end, float* out) {
  for (int64_t own = begin; own < end; ++own) {
    const float* logits = pairs.logits + own * pairs.width;
    const float excess = softplus_excess(logits, pairs.width);
    for (int64_t row = own; row < pairs.rows; row += pairs.logit_rows) {
      const float* values = pairs.values + row % pairs.value_rows * pairs.width;
      Vector sum = all(0);
      for_vectors(0, pairs.width, [&](auto at) HWY_ATTR {
        const Vector logit = at.load(logits);
        sum = hn::Add(sum, hn::MulSub(at.load(values), logit, hn::Max(logit, all(0))));
      });
      out[row] = hn::ReduceSum(tag, sum) - excess;
    }
  }
}

void bernoulli_logit_gradient(const Bernoulli& pairs, int64_t begin, int64_t end, const float* upstream, float* out) {
  std::vector<float> shared_means(pairs.rows > pairs.logit_rows ? pairs.width : 0);
  for (int64_t own = begin; own < end; ++own) {
    const float* logits = pairs.logits + own * pairs.width;
    float* gradient = out + own * pairs.width;
    float* means = shared_means.empty() ? gradient : shared_means.data();
    for_vectors(0, pairs.width, [=](auto at) HWY_ATTR { at.store(sigmoid(at.load(logits)), means); });
    for (int64_t row = own; row < pairs.rows; row += pairs.logit_rows) {
      const float* values = pairs.values + row % pairs.value_rows * pairs.width;
      const float weight = upstream[row];
      for_vectors(0, pairs.width, [=](auto at) HWY_ATTR {
        const Vector earlier = row == own ? all(0) : at.load(gradient);
        at.store(hn::MulAdd(all(weight), hn::Sub(at.load(values), at.load(means)), earlier), gradient);
      });
    }
  }
}

void noise_to_bits(const float* logits, int64_t period, int64_t begin, int64_t end, float* noise) {
  for (int64_t start = begin / period * period; start < end; start += period) {
    float* own = noise + start;
    for_vectors(std::max<int64_t>(0, begin - start), std::min(period, end - start), [=](auto at) HWY_ATTR {
      at.store(hn::IfThenElseZero(hn::Lt(at.load(own), sigmoid(at.load(logits))), all(1)), own);
    });
  }
}

void bernoulli_value_gradient(const Bernoulli& pairs, int64_t begin, int64_t end, const float* upstream, float* out) {
  for (int64_t own = begin; own < end; ++own) {
    float* gradient = out + own * pairs.width;
    std::fill_n(gradient, pairs.width, 0.0F);
    for (int64_t row = own; row < pairs.rows; row += pairs.value_rows) {
      add_scaled(pairs.logits + row % pairs.logit_rows * pairs.width, upstream[row], pairs.width, gradient);
    }
  }
}

}  // namespace lvzoo::kernels::simd::HWY_NAMESPACE
