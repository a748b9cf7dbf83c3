// AdamW with the running average of the parameters, and the M-step of a table, each in one pass.

namespace lvzoo::kernels::simd::HWY_NAMESPACE {

// The moments of an unused parameter decay into denormals, which are slow on threads that do not flush them.
HWY_INLINE Vector flushed(Vector moment) { return hn::IfThenZeroElse(hn::Lt(hn::Abs(moment), all(1e-35F)), moment); }

HWY_INLINE Vector towards(Vector from, Vector to, float share) {
  return hn::MulAdd(all(share), hn::Sub(to, from), from);
}

void adam_update(const Adam& adam, int64_t begin, int64_t end) {
  for_vectors(begin, end, [adam](auto at) HWY_ATTR {
    const Vector gradient = hn::Mul(at.load(adam.gradient), all(adam.gradient_scale));
    const Vector first = flushed(towards(at.load(adam.first), gradient, adam.first_weight));
    const Vector second = flushed(towards(at.load(adam.second), hn::Mul(gradient, gradient), adam.second_weight));
    const Vector direction = hn::Div(first, hn::Add(hn::Sqrt(second), all(adam.epsilon)));
    const Vector parameter =
        hn::NegMulAdd(all(adam.step_size), direction, hn::Mul(at.load(adam.parameter), all(adam.decay)));
    at.store(first, adam.first);
    at.store(second, adam.second);
    at.store(parameter, adam.parameter);
    if (!adam.average) return;
    const Vector average = towards(at.load(adam.average), parameter, adam.average_weight);
    at.store(hn::IfThenElse(hn::IsInf(parameter), parameter, average), adam.average);
  });
}

void log_counts(const float* counts, float pseudo_count, int64_t begin, int64_t end, float* logits) {
  for_vectors(begin, end, [=](auto at) HWY_ATTR {
    const auto ruled_out = hn::Eq(at.load(logits), all(-INFINITY));
    at.store(logarithm(hn::IfThenZeroElse(ruled_out, hn::Add(at.load(counts), all(pseudo_count)))), logits);
  });
}

double finite_sum(const float* values, int64_t begin, int64_t end) {
  constexpr int64_t run = 32 * lanes;
  double total = 0;
  for (; begin < end; begin += run) {
    Vector sum = all(0);
    for_vectors(begin, std::min(end, begin + run), [&](auto at) HWY_ATTR {
      sum = hn::Add(sum, hn::IfThenZeroElse(hn::Eq(at.load(values), all(-INFINITY)), at.load(values)));
    });
    total += hn::ReduceSum(tag, sum);
  }
  return total;
}

}  // namespace lvzoo::kernels::simd::HWY_NAMESPACE
