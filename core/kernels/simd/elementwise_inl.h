// Functions of one element at a time.

namespace lvzoo::kernels::simd::HWY_NAMESPACE {

void shift_elements(const float* values, float offset, int64_t begin, int64_t end, float* out) {
  for_vectors(begin, end, [=](auto at) HWY_ATTR { at.store(hn::Add(at.load(values), all(offset)), out); });
}

void tanh_elements(const float* values, int64_t begin, int64_t end, float* out) {
  for_vectors(begin, end, [=](auto at) HWY_ATTR { at.store(tanh(at.load(values)), out); });
}

void tanh_gradient(const float* results, const float* upstream, int64_t begin, int64_t end, float* out) {
  for_vectors(begin, end,
              [=](auto at) HWY_ATTR { at.store(hn::Mul(at.load(upstream), tanh_slope(at.load(results))), out); });
}

}  // namespace lvzoo::kernels::simd::HWY_NAMESPACE
