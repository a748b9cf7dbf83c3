// What all loops share: walking an array by vectors, the exponential and the logarithm.

namespace lvzoo::kernels::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, 16> tag;
constexpr int64_t lanes = hn::MaxLanes(tag);
using Vector = hn::Vec<decltype(tag)>;
using AlignedFloats = hwy::AlignedVector<float>;

HWY_INLINE Vector all(float value) { return hn::Set(tag, value); }
HWY_INLINE Vector load(const float* from) { return hn::LoadU(tag, from); }
HWY_INLINE void store(Vector value, float* to) { hn::StoreU(value, tag, to); }

// A vector's place in an array.
struct Whole {
  int64_t offset;
  HWY_INLINE Vector load(const float* array) const { return hn::LoadU(tag, array + offset); }
  HWY_INLINE void store(Vector value, float* array) const { hn::StoreU(value, tag, array + offset); }
  HWY_INLINE Vector inside_or(Vector value, float /*outside*/) const { return value; }
};

// The place of the last few elements. Lanes beyond them load as zero and are not stored.
struct Tail {
  int64_t offset;
  size_t count;
  HWY_INLINE Vector load(const float* array) const { return hn::LoadN(tag, array + offset, count); }
  HWY_INLINE void store(Vector value, float* array) const { hn::StoreN(value, tag, array + offset, count); }
  HWY_INLINE Vector inside_or(Vector value, float outside) const {
    return hn::IfThenElse(hn::FirstN(tag, count), value, all(outside));
  }
};

template <class Body>
HWY_INLINE HWY_FLATTEN void for_vectors(int64_t begin, int64_t end, const Body& body) {
  for (; begin + lanes <= end; begin += lanes) body(Whole{begin});
  if (begin < end) body(Tail{begin, static_cast<size_t>(end - begin)});
}

// exp(x) for x <= 0, to about 2e-7 of its value: 2^n times a Taylor series in x - n log 2. It is exactly 1 at 0 and
// exactly 0 below -87, where float32 turns denormal; NaN stays NaN.
HWY_INLINE Vector exp_nonpositive(Vector x) {
  // Adding this rounds to an integer and leaves the biased exponent of 2^n in the low bits.
  const Vector rounder = all(0x1.8p23F + 127);
  const Vector rounded = hn::MulAdd(x, all(1.44269504F), rounder);
  const Vector n = hn::Sub(rounded, rounder);
  const Vector rest = hn::MulAdd(n, all(2.12194440e-4F), hn::MulAdd(n, all(-0.693359375F), x));
  Vector series = all(1.0F / 720);
  for (const float term : {1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F})
    series = hn::MulAdd(series, rest, all(term));
  const Vector power = hn::BitCast(tag, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<decltype(tag)>(), rounded)));
  return hn::IfThenZeroElse(hn::Lt(x, all(-87)), hn::Mul(series, power));
}

HWY_INLINE Vector exponential(Vector x) {
  return hn::IfThenElse(hn::Gt(x, all(88)), all(INFINITY), exp_nonpositive(x));
}

// Highway's own is only for positive, finite numbers. This one gives -inf at 0, and leaves inf and NaN as they are.
HWY_INLINE Vector logarithm(Vector x) {
  return hn::IfThenElse(hn::Eq(x, all(0)), all(-INFINITY), hn::IfThenElse(hn::IsFinite(x), hn::Log(tag, x), x));
}

HWY_INLINE Vector exp_minus_abs(Vector x) { return exp_nonpositive(hn::Or(x, hn::SignBit(tag))); }

HWY_INLINE Vector sigmoid(Vector x) {
  const Vector small = exp_minus_abs(x);
  return hn::Div(hn::IfThenElse(hn::Gt(x, all(0)), all(1), small), hn::Add(all(1), small));
}

HWY_INLINE Vector tanh(Vector x) {
  const Vector small = exp_minus_abs(hn::Add(x, x));
  return hn::CopySignToAbs(hn::Div(hn::Sub(all(1), small), hn::Add(all(1), small)), x);
}

HWY_INLINE Vector tanh_slope(Vector value) { return hn::NegMulAdd(value, value, all(1)); }

// The largest element, or the lowest finite number if all are -inf, so that subtracting it never makes a NaN.
HWY_INLINE float shift_of(const float* array, int64_t size) {
  constexpr float lowest = std::numeric_limits<float>::lowest();
  Vector largest = all(lowest);
  for_vectors(0, size, [&](auto at) HWY_ATTR { largest = hn::Max(largest, at.inside_or(at.load(array), lowest)); });
  return hn::ReduceMax(tag, largest);
}

HWY_INLINE bool all_at_least(const float* array, int64_t size, float least) {
  Vector smallest = all(least);
  for_vectors(0, size, [&](auto at) HWY_ATTR { smallest = hn::Min(smallest, at.inside_or(at.load(array), least)); });
  return hn::AllTrue(tag, hn::Ge(smallest, all(least)));
}

HWY_INLINE void add_scaled(const float* from, float weight, int64_t size, float* to) {
  for_vectors(0, size, [=](auto at) HWY_ATTR { at.store(hn::MulAdd(at.load(from), all(weight), at.load(to)), to); });
}

// Rows are summed in registers, a block at a time. Few wide rows fit the prefetcher at once.
void add_rows(const Matrix& matrix, int64_t rows, int64_t columns, const float* weights, float* out) {
  const int64_t block = columns > 256 ? 8 : 128;
  for (int64_t first = 0; first < rows; first += block) {
    const int64_t last = std::min(rows, first + block);
    for_vectors(0, columns, [=](auto at) HWY_ATTR {
      const auto plus_row = [&](Vector sum, int64_t row) HWY_ATTR {
        return hn::MulAdd(at.load(matrix.data + row * matrix.row_stride), all(weights ? weights[row] : 1), sum);
      };
      Vector even = at.load(out), odd = all(0);
      int64_t row = first;
      for (; row + 2 <= last; row += 2) {
        even = plus_row(even, row);
        odd = plus_row(odd, row + 1);
      }
      at.store(hn::Add(even, row < last ? plus_row(odd, row) : odd), out);
    });
  }
}

}  // namespace lvzoo::kernels::simd::HWY_NAMESPACE
