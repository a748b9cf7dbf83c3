// Sums of exponentials along either axis of a matrix, and their gradients.

namespace lvzoo::kernels::simd::HWY_NAMESPACE {

template <class Place>
HWY_INLINE Vector entries(const LogWeights& matrix, int64_t row, Place at) {
  const Vector values = at.load(matrix.values + row * matrix.columns);
  return matrix.row_bias ? hn::Add(values, all(matrix.row_bias[row])) : values;
}

void exp_sums_of_rows(const LogWeights& matrix, int64_t begin, int64_t end, float* largest, float* sums) {
  for (int64_t row = begin; row < end; ++row) {
    const float* values = matrix.values + row * matrix.columns;
    const float shift = largest[row] = shift_of(values, matrix.columns);
    Vector sum = all(0);
    for_vectors(0, matrix.columns, [&](auto at) HWY_ATTR {
      sum = hn::Add(sum, at.inside_or(exp_nonpositive(hn::Sub(at.load(values), all(shift))), 0));
    });
    sums[row] = hn::ReduceSum(tag, sum);
  }
}

void exp_sums_of_columns(const LogWeights& matrix, int64_t begin, int64_t end, float* largest, float* sums) {
  for_vectors(0, matrix.columns, [=](auto at) HWY_ATTR {
    Vector shift = all(std::numeric_limits<float>::lowest()), sum = all(0);
    for (int64_t row = begin; row < end; ++row) shift = hn::Max(shift, entries(matrix, row, at));
    for (int64_t row = begin; row < end; ++row)
      sum = hn::Add(sum, exp_nonpositive(hn::Sub(entries(matrix, row, at), shift)));
    at.store(shift, largest);
    at.store(sum, sums);
  });
}

void scaled_exp_by_row(const LogWeights& matrix, int64_t begin, int64_t end, const float* shifts, const float* factors,
                       float* out) {
  for (int64_t row = begin; row < end; ++row) {
    for_vectors(0, matrix.columns, [=](auto at) HWY_ATTR {
      const Vector weight = exp_nonpositive(hn::Sub(entries(matrix, row, at), all(shifts[row])));
      at.store(hn::Mul(weight, all(factors[row])), out + row * matrix.columns);
    });
  }
}

void scaled_exp_by_column(const LogWeights& matrix, int64_t begin, int64_t end, const float* shifts,
                          const float* factors, float* out) {
  for (int64_t row = begin; row < end; ++row) {
    for_vectors(0, matrix.columns, [=](auto at) HWY_ATTR {
      const Vector weight = exp_nonpositive(hn::Sub(entries(matrix, row, at), at.load(shifts)));
      at.store(hn::Mul(weight, at.load(factors)), out + row * matrix.columns);
    });
  }
}

void normalize_columns(const LogWeights& matrix, int64_t begin, int64_t end, const float* shifts, const float* log_sums,
                       float* out) {
  for (int64_t row = begin; row < end; ++row) {
    for_vectors(0, matrix.columns, [=](auto at) HWY_ATTR {
      at.store(hn::Sub(hn::Sub(entries(matrix, row, at), at.load(shifts)), at.load(log_sums)),
               out + row * matrix.columns);
    });
  }
}

void log_softmax_gradient(const LogWeights& matrix, int64_t begin, int64_t end, const float* upstream,
                          const float* column_sums, float* out, float* row_sums) {
  for (int64_t row = begin; row < end; ++row) {
    Vector sum = all(0);
    for_vectors(0, matrix.columns, [=, &sum](auto at) HWY_ATTR {
      const Vector gradient = hn::NegMulAdd(exp_nonpositive(entries(matrix, row, at)), at.load(column_sums),
                                            at.load(upstream + row * matrix.columns));
      sum = hn::Add(sum, gradient);
      at.store(gradient, out + row * matrix.columns);
    });
    row_sums[row] = hn::ReduceSum(tag, sum);
  }
}

}  // namespace lvzoo::kernels::simd::HWY_NAMESPACE
