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

HWY_INLINE void prefetch_sentence(const Sentences& sentences, int64_t sentence) {
  const int64_t length = std::min<int64_t>(sentences.lengths[sentence], 128);
  for (int64_t t = 0; t < length; t += 8) hwy::Prefetch(sentences.indices + sentence * sentences.stride + t);
}

// Sums the first `columns` columns of the tokens' rows in registers. The last vector may overlap the one before.
template <int... Part>
HWY_INLINE void sum_columns(const int64_t* tokens, int64_t count, const float* table, int64_t width, int64_t columns,
                            float* out) {
  const int64_t offsets[] = {(Part + size_t{1} < sizeof...(Part) ? Part * lanes : columns - lanes)...};
  Vector sums[] = {all(0 * Part)...};
  for (int64_t t = 0; t < count; ++t) {
    const float* row = table + tokens[t] * width;
    ((sums[Part] = hn::Add(sums[Part], load(row + offsets[Part]))), ...);
  }
  (store(sums[Part], out + offsets[Part]), ...);
}

HWY_INLINE void sum_rows(const int64_t* tokens, int64_t count, const float* table, int64_t width, float* out) {
  if (width < lanes) {
    const Tail at{0, static_cast<size_t>(width)};
    Vector sum = all(0);
    for (int64_t t = 0; t < count; ++t) sum = hn::Add(sum, at.load(table + tokens[t] * width));
    return at.store(sum, out);
  }
  for (int64_t first = 0; first < width;) {
    const int64_t left = width - first, vectors = left > 6 * lanes ? 7 : left > 3 * lanes ? 4 : left > lanes ? 2 : 1;
    const int64_t columns = std::min(left, vectors * lanes);
    if (vectors == 7) sum_columns<0, 1, 2, 3, 4, 5, 6>(tokens, count, table + first, width, columns, out + first);
    if (vectors == 4) sum_columns<0, 1, 2, 3>(tokens, count, table + first, width, columns, out + first);
    if (vectors == 2) sum_columns<0, 1>(tokens, count, table + first, width, columns, out + first);
    if (vectors == 1) sum_columns<0>(tokens, count, table + first, width, columns, out + first);
    first += columns;
  }
}

// Short runs of tokens are summed in float32 and the runs in float64, so that error does not grow with length.
bool bag_sum(const Sentences& sentences, int64_t begin, int64_t end, const float* table, int64_t width, float* out) {
  constexpr int64_t run = 64;
  std::vector<double> totals(width);
  for (int64_t sentence = begin; sentence < end; ++sentence) {
    if (sentence + 1 < end) prefetch_sentence(sentences, sentence + 1);
    const int64_t* tokens = sentences.indices + sentence * sentences.stride;
    const int64_t length = sentences.lengths[sentence];
    int64_t outside = 0;
    for (int64_t t = 0; t < length; ++t)
      outside += static_cast<uint64_t>(tokens[t]) >= static_cast<uint64_t>(sentences.table_rows);
    if (outside > 0) return false;

    float* sums = out + sentence * width;
    std::fill(totals.begin(), totals.end(), 0.0);
    for (int64_t first = 0; first < length; first += run) {
      sum_rows(tokens + first, std::min(run, length - first), table, width, sums);
      for (int64_t k = 0; k < width; ++k) totals[k] += sums[k];
    }
    for (int64_t k = 0; k < width; ++k) sums[k] = static_cast<float>(totals[k]);
  }
  return true;
}

void add_bag_gradient(const Sentences& sentences, int64_t begin, int64_t end, const float* upstream, int64_t width,
                      float* table) {
  constexpr int64_t ahead = 8;
  const int64_t stride = padded(width);
  std::vector<float> buffer(stride);
  float* share = buffer.data();
  for (int64_t sentence = begin; sentence < end; ++sentence) {
    if (sentence + 1 < end) prefetch_sentence(sentences, sentence + 1);
    const int64_t* tokens = sentences.indices + sentence * sentences.stride;
    const int64_t length = sentences.lengths[sentence];
    std::copy_n(upstream + sentence * width, width, share);
    for (int64_t t = 0; t < length; ++t) {
      const float* soon = table + tokens[std::min(t + ahead, length - 1)] * stride;
      float* row = table + tokens[t] * stride;
      HWY_UNROLL(1)
      for (int64_t k = 0; k < stride; k += row_alignment) {
        hwy::Prefetch(soon + k);
        for (int64_t j = k; j < k + row_alignment; j += lanes) store(hn::Add(load(row + j), load(share + j)), row + j);
      }
    }
  }
}

void merge_tables(const float* tables, int64_t count, int64_t rows, int64_t begin, int64_t end, int64_t width,
                  float* out) {
  const int64_t stride = padded(width);
  for (int64_t row = begin; row < end; ++row) {
    for_vectors(0, width, [=](auto at) HWY_ATTR {
      Vector sum = all(0);
      for (int64_t table = 0; table < count; ++table)
        sum = hn::Add(sum, load(tables + (table * rows + row) * stride + at.offset));
      at.store(sum, out + row * width);
    });
  }
}

}  // namespace lvzoo::kernels::simd::HWY_NAMESPACE
