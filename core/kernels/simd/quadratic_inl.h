// Quadratics in standardized values, for many classes at once, in float64. A block of rows is expanded into its
// monomials, which stay in the cache while they are multiplied by the coefficients or by the weights.

namespace lvzoo::kernels::simd::HWY_NAMESPACE {

// out [rows, width] += left * right [depth, width], where left(i, j) is left[i * down + j * across]. `rows` is a
// multiple of quadratic_tile.
HWY_INLINE void add_precise_product(const double* left, int64_t down, int64_t across, const double* right, int64_t rows,
                                    int64_t depth, int64_t width, double* out) {
  for (int64_t row = 0; row < rows; row += quadratic_tile) {
    for (int64_t k = 0; k < width; k += double_lanes) {
      DoubleVector sums[quadratic_tile];
      for (int64_t i = 0; i < quadratic_tile; ++i) sums[i] = hn::LoadU(double_tag, out + (row + i) * width + k);
      for (int64_t j = 0; j < depth; ++j) {
        const auto factor = hn::LoadU(double_tag, right + j * width + k);
        for (int64_t i = 0; i < quadratic_tile; ++i)
          sums[i] = hn::MulAdd(hn::Set(double_tag, left[(row + i) * down + j * across]), factor, sums[i]);
      }
      for (int64_t i = 0; i < quadratic_tile; ++i) hn::StoreU(sums[i], double_tag, out + (row + i) * width + k);
    }
  }
}

// The next rows that are present, side by side.
class MonomialBlock {
 public:
  static constexpr int64_t size = 4 * quadratic_tile;

  MonomialBlock(const Quadratic& table, int64_t begin, int64_t end)
      : table_(table),
        next_(begin),
        end_(end),
        y_((table.columns + 1) * size, 1),
        monomials_(table.padded_terms * size) {}

  HWY_INLINE bool advance() {
    const int64_t columns = table_.columns;
    for (rows.clear(); next_ < end_ && std::ssize(rows) < size; ++next_) {
      if (table_.present != nullptr && !table_.present[next_]) continue;
      for (int64_t d = 0, slot = std::ssize(rows); d < columns; ++d) {
        const bool seen = table_.observed == nullptr || table_.observed[next_ * columns + d];
        y_[(d + 1) * size + slot] =
            seen ? (table_.x[next_ * columns + d] - table_.centre[d]) * table_.inverse_scale[d] : 0;
        if (!table_.crossed) monomials_[d * size + slot] = seen ? 1 : 0;
      }
      rows.push_back(next_);
    }
    int64_t term = table_.crossed ? 0 : columns;
    if (table_.crossed) {
      for (int64_t i = 0; i <= columns; ++i) {
        for (int64_t j = i; j <= columns; ++j) set_product(term++, i, j);
      }
    } else {
      for (int64_t d = 1; d <= columns; ++d) set_product(term++, 0, d);
      for (int64_t d = 1; d <= columns; ++d) set_product(term++, d, d);
    }
    return !rows.empty();
  }

  const double* monomials() const { return monomials_.data(); }  // [padded_terms, size]

  std::vector<int64_t> rows;

 private:
  HWY_INLINE void set_product(int64_t term, int64_t i, int64_t j) {
    for (int64_t at = 0; at < size; at += double_lanes) {
      hn::StoreU(hn::Mul(hn::LoadU(double_tag, &y_[i * size + at]), hn::LoadU(double_tag, &y_[j * size + at])),
                 double_tag, &monomials_[term * size + at]);
    }
  }

  const Quadratic& table_;
  int64_t next_, end_;
  std::vector<double> y_;  // (1, u)
  std::vector<double> monomials_;
};

template <class Real>
HWY_INLINE void write_scores(const Quadratic& table, int64_t begin, int64_t end, const double* coefficients,
                             Real* scores) {
  const int64_t width = table.padded_classes;
  std::fill(scores + begin * table.classes, scores + end * table.classes, Real{0});
  std::vector<double> sums;
  for (MonomialBlock block(table, begin, end); block.advance();) {
    sums.assign(MonomialBlock::size * width, 0);
    add_precise_product(block.monomials(), 1, MonomialBlock::size, coefficients, MonomialBlock::size,
                        table.padded_terms, width, sums.data());
    for (int64_t i = 0; i < std::ssize(block.rows); ++i)
      std::copy_n(&sums[i * width], table.classes, scores + block.rows[i] * table.classes);
  }
}

template <class Real>
HWY_INLINE void add_weighted(const Quadratic& table, int64_t begin, int64_t end, const Real* weights, double* moments) {
  const int64_t width = table.padded_classes;
  std::vector<double> gathered(MonomialBlock::size * width);
  for (MonomialBlock block(table, begin, end); block.advance();) {
    for (int64_t i = 0; i < std::ssize(block.rows); ++i)
      std::copy_n(weights + block.rows[i] * table.classes, table.classes, &gathered[i * width]);
    add_precise_product(block.monomials(), MonomialBlock::size, 1, gathered.data(), table.padded_terms,
                        std::ssize(block.rows), width, moments);
  }
}

void quadratic_scores(const Quadratic& table, int64_t begin, int64_t end, const double* coefficients, ByClass scores) {
  if (const auto* single = std::get_if<float*>(&scores)) return write_scores(table, begin, end, coefficients, *single);
  write_scores(table, begin, end, coefficients, std::get<double*>(scores));
}

void add_moments(const Quadratic& table, int64_t begin, int64_t end, ByClass weights, double* moments) {
  if (const auto* single = std::get_if<float*>(&weights)) return add_weighted(table, begin, end, *single, moments);
  add_weighted(table, begin, end, std::get<double*>(weights), moments);
}

}  // namespace lvzoo::kernels::simd::HWY_NAMESPACE
