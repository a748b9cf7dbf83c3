// Loops over a vocabulary: the softmax at one word, and sums of table rows over a sentence.

namespace lvzoo::kernels::simd::HWY_NAMESPACE {

float softmax_residual(float* logits, int64_t words, int64_t target, float* total) {
  const float shift = shift_of(logits, words);
  const float chosen = logits[target] - shift;
  Vector sum = all(0);
  for_vectors(0, words, [&sum, logits, shift](auto at) HWY_ATTR {
    const Vector weight = at.inside_or(exp_nonpositive(hn::Sub(at.load(logits), all(shift))), 0);
    sum = hn::Add(sum, weight);
    at.store(weight, logits);
  });
  *total = hn::ReduceSum(tag, sum);
  logits[target] -= *total;
  return chosen - std::log(*total);
}

// Short runs of tokens are summed in float32 and the runs in float64, so that error does not grow with length.
bool bag_sum(const Sentences& sentences, int64_t begin, int64_t end, const float* table, int64_t width, float* out) {
  constexpr int64_t run = 32;
  std::vector<double> totals(width);
  const float* rows[run];
  for (int64_t sentence = begin; sentence < end; ++sentence) {
    const int64_t* tokens = sentences.indices + sentence * sentences.stride;
    float* sums = out + sentence * width;
    std::fill(totals.begin(), totals.end(), 0.0);
    for (int64_t first = 0; first < sentences.lengths[sentence]; first += run) {
      const int64_t count = std::min(run, sentences.lengths[sentence] - first);
      for (int64_t t = 0; t < count; ++t) {
        const int64_t token = tokens[first + t];
        if (token < 0 || token >= sentences.table_rows) return false;
        rows[t] = table + token * width;
        for (int64_t k = 0; k < width; k += 16) hwy::Prefetch(rows[t] + k);
      }
      const auto add_up = [&](auto at) HWY_ATTR {
        Vector even = count % 2 == 0 ? all(0) : at.load(rows[count - 1]), odd = all(0);
        for (int64_t t = 0; t + 1 < count; t += 2) {
          even = hn::Add(even, at.load(rows[t]));
          odd = hn::Add(odd, at.load(rows[t + 1]));
        }
        at.store(hn::Add(even, odd), sums);
      };
      // A last vector that overlaps the one before is quicker than a partial one.
      for_vectors(0, width < lanes ? width : width / lanes * lanes, add_up);
      if (width > lanes && width % lanes != 0) add_up(Whole{width - lanes});
      for (int64_t k = 0; k < width; ++k) totals[k] += sums[k];
    }
    for (int64_t k = 0; k < width; ++k) sums[k] = static_cast<float>(totals[k]);
  }
  return true;
}

void add_bag_gradient(const Sentences& sentences, int64_t begin, int64_t end, const float* upstream, int64_t width,
                      float* table) {
  constexpr int64_t ahead = 6;
  for (int64_t sentence = begin; sentence < end; ++sentence) {
    const int64_t* tokens = sentences.indices + sentence * sentences.stride;
    const int64_t length = sentences.lengths[sentence];
    for (int64_t t = 0; t < length; ++t) {
      const float* soon = table + tokens[std::min(t + ahead, length - 1)] * width;
      for (int64_t k = 0; k < width; k += 16) hwy::Prefetch(soon + k);
      add_scaled(upstream + sentence * width, 1, width, table + tokens[t] * width);
    }
  }
}

}  // namespace lvzoo::kernels::simd::HWY_NAMESPACE
