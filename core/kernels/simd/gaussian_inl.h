// The log-density of a diagonal Gaussian, -sum (u^2 / 2 + log_scale + log sqrt(2 pi)) with u = (value - mean) / scale.

namespace lvzoo::kernels::simd::HWY_NAMESPACE {

void gaussian_log_prob(const Gaussians& pairs, float* out) {
  const int64_t width = pairs.width;
  std::vector<float> buffer(padded(width));
  float* inverse_scale = buffer.data();
  for (int64_t own = 0; own < pairs.parameter_rows; ++own) {
    const float *mean = pairs.mean + own * width, *log_scale = pairs.log_scale + own * width;
    Vector log_scales = all(0);
    for_vectors(0, width, [&](auto at) HWY_ATTR {
      log_scales = hn::Add(log_scales, at.load(log_scale));
      store(exponential(hn::Neg(at.load(log_scale))), inverse_scale + at.offset);
    });
    const float log_normalizer = hn::ReduceSum(tag, log_scales) + 0.918938533F * static_cast<float>(width);
    for (int64_t row = own; row < pairs.rows; row += pairs.parameter_rows) {
      Vector squares = all(0);
      for_vectors(0, width, [&](auto at) HWY_ATTR {
        const Vector distance = hn::Sub(at.load(pairs.values + row * width), at.load(mean));
        const Vector noise = hn::Mul(distance, load(inverse_scale + at.offset));
        squares = hn::MulAdd(noise, noise, squares);
      });
      out[row] = -0.5F * hn::ReduceSum(tag, squares) - log_normalizer;
    }
  }
}

void gaussian_gradients(const Gaussians& pairs, const float* upstream, float* to_mean, float* to_log_scale,
                        float* to_values) {
  for (int64_t own = 0; own < pairs.parameter_rows; ++own) {
    const int64_t first = own * pairs.width;
    for_vectors(0, pairs.width, [=](auto at) HWY_ATTR {
      const Vector mean = at.load(pairs.mean + first);
      const Vector inverse_scale = exponential(hn::Neg(at.load(pairs.log_scale + first)));
      Vector by_mean = all(0), by_log_scale = all(0);
      for (int64_t row = own; row < pairs.rows; row += pairs.parameter_rows) {
        const Vector noise = hn::Mul(hn::Sub(at.load(pairs.values + row * pairs.width), mean), inverse_scale);
        const Vector pull = hn::Mul(hn::Mul(noise, inverse_scale), all(upstream[row]));
        by_mean = hn::Add(by_mean, pull);
        by_log_scale = hn::MulAdd(hn::MulSub(noise, noise, all(1)), all(upstream[row]), by_log_scale);
        at.store(hn::Neg(pull), to_values + row * pairs.width);
      }
      at.store(by_mean, to_mean + first);
      at.store(by_log_scale, to_log_scale + first);
    });
  }
}

}  // namespace lvzoo::kernels::simd::HWY_NAMESPACE
