// Vectors of float64, and the softmax of short rows.

namespace lvzoo::kernels::simd::HWY_NAMESPACE {

constexpr hn::CappedTag<double, 8> double_tag;
constexpr int64_t double_lanes = hn::MaxLanes(double_tag);
using DoubleVector = hn::Vec<decltype(double_tag)>;
constexpr double log_zero = -std::numeric_limits<double>::infinity();

HWY_INLINE DoubleVector exp_above_denormal(DoubleVector x) {
  const DoubleVector lowest = hn::Set(double_tag, -700);
  return hn::IfThenElseZero(hn::Gt(x, lowest), hn::Exp(double_tag, hn::Max(x, lowest)));
}

// A row may be much shorter than a vector, so the exponentials and logarithms run along a whole block of rows.
void normalize_rows(const double* values, int64_t columns, int64_t begin, int64_t end, double* shares,
                    double* log_sums) {
  constexpr int64_t block = 64;
  std::array<double, block> sums{};
  for (int64_t first = begin; first < end; first += block) {
    const int64_t rows = std::min(block, end - first);
    double* weights = shares + first * columns;
    for (int64_t row = 0; row < rows; ++row) {
      const double* own = values + (first + row) * columns;
      double largest = log_zero;
      bool has_nan = false;
      for (int64_t k = 0; k < columns; ++k) {
        largest = std::max(largest, own[k]);
        has_nan |= std::isnan(own[k]);
      }
      log_sums[first + row] = has_nan ? NAN : largest;
      for (int64_t k = 0; k < columns; ++k) weights[row * columns + k] = own[k] - largest;
    }
    for (int64_t i = 0; i < rows * columns; i += double_lanes) {
      const auto count = static_cast<size_t>(rows * columns - i);
      hn::StoreN(exp_above_denormal(hn::LoadN(double_tag, weights + i, count)), double_tag, weights + i, count);
    }
    for (int64_t row = 0; row < rows; ++row) {
      double* own = weights + row * columns;
      // Only a row with no finite maximum has less than 1.
      sums[row] = std::max(1.0, std::accumulate(own, own + columns, 0.0));
      const double factor = std::isnan(log_sums[first + row]) ? NAN : 1 / sums[row];
      for (int64_t k = 0; k < columns; ++k) own[k] *= factor;
    }
    for (int64_t row = 0; row < rows; row += double_lanes) {
      const auto count = static_cast<size_t>(rows - row);
      const DoubleVector logs = hn::Log(double_tag, hn::LoadU(double_tag, &sums[row]));
      hn::StoreN(hn::Add(logs, hn::LoadN(double_tag, log_sums + first + row, count)), double_tag,
                 log_sums + first + row, count);
    }
  }
}

}  // namespace lvzoo::kernels::simd::HWY_NAMESPACE
