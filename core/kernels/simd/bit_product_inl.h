// The product of a matrix of two-valued columns with a dense one, by the method of four Russians: the 16 combinations
// of each four rows of the right operand are tabulated, and one addition then does the work of four multiplications.

namespace lvzoo::kernels::simd::HWY_NAMESPACE {

constexpr int64_t word_bits = 32;
constexpr int64_t strip_width = widest_panel;
constexpr int64_t strip_vectors = strip_width / lanes;
constexpr int64_t strip_rows = 1024;
using SubsetSums = float[word_bits / 4][16][strip_width];

void find_levels(const float* matrix, int64_t columns, const Bits& bits) {
  constexpr int64_t block = 8;
  std::copy_n(matrix, columns, bits.off);
  std::copy_n(matrix, columns, bits.on);
  bool found_all = false;
  for (int64_t first = 0; first < bits.rows && !found_all; first += block) {
    found_all = true;
    for_vectors(0, columns, [=, &found_all](auto at) HWY_ATTR {
      Vector least = at.load(bits.off), greatest = at.load(bits.on);
      for (int64_t row = first; row < std::min(bits.rows, first + block); ++row) {
        least = hn::Min(least, at.load(matrix + row * columns));
        greatest = hn::Max(greatest, at.load(matrix + row * columns));
      }
      found_all &= hn::AllFalse(tag, hn::Eq(least, at.inside_or(greatest, 1)));
      at.store(least, bits.off);
      at.store(greatest, bits.on);
    });
  }
}

bool encode_bits(const float* matrix, int64_t begin, int64_t end, int64_t columns, const Bits& bits) {
  for (int64_t row = begin; row < end; ++row) {
    auto known = hn::FirstN(tag, lanes);
    for (int64_t first = 0; first < columns; first += word_bits) {
      uint64_t word = 0;
      for_vectors(0, std::min(word_bits, columns - first), [&](auto at) HWY_ATTR {
        const Vector entries = at.load(matrix + row * columns + first);
        const auto off = hn::Eq(entries, at.load(bits.off + first));
        const auto on = hn::AndNot(off, hn::Eq(entries, at.load(bits.on + first)));
        known = hn::And(known, hn::Or(off, on));
        word |= hn::BitsFromMask(tag, on) << at.offset;
      });
      bits.words[first / word_bits * bits.rows + row] = static_cast<uint32_t>(word);
    }
    if (!hn::AllTrue(tag, known)) return false;
  }
  return true;
}

HWY_INLINE void tabulate(const float* strip, int64_t groups, const float* off, const float* on, SubsetSums& table) {
  for (int64_t group = 0; group < groups; ++group, off += 4, on += 4) {
    for (int64_t j = 0; j < strip_width; j += lanes) {
      const float* rows = strip + 4 * group * strip_width + j;
      const Vector a = load(rows), b = load(rows + strip_width);
      const Vector c = load(rows + 2 * strip_width), d = load(rows + 3 * strip_width);
      Vector low[4], high[4];
      for (int pair = 0; pair < 4; ++pair) {
        const float *first = pair % 2 == 0 ? off : on, *second = pair / 2 == 0 ? off : on;
        low[pair] = hn::MulAdd(all(first[0]), a, hn::Mul(all(second[1]), b));
        high[pair] = hn::MulAdd(all(first[2]), c, hn::Mul(all(second[3]), d));
      }
      HWY_UNROLL(16)
      for (int subset = 0; subset < 16; ++subset)
        store(hn::Add(low[subset % 4], high[subset / 4]), table[group][subset] + j);
    }
  }
}

// to[row] = from[row] + the sums that the row's word selects.
template <int... Part>
HWY_INLINE void add_subsets(const SubsetSums& table, int64_t groups, const uint32_t* words, int64_t rows,
                            const float* from, int64_t from_stride, float* to, int64_t to_stride,
                            std::integer_sequence<int, Part...> /*parts*/) {
  for (int64_t row = 0; row < rows; ++row, from += from_stride, to += to_stride) {
    Vector sums[] = {load(from + Part * lanes)...};
    const uint32_t word = words[row];
    hwy::Prefetch(to + 8 * to_stride);
    hwy::Prefetch(to + 8 * to_stride + strip_width - 1);
    HWY_UNROLL(8)
    for (int64_t group = 0; group < word_bits / 4; ++group) {
      if (group == groups) break;
      const float* subset = table[group][(word >> (4 * group)) % 16];
      ((sums[Part] = hn::Add(sums[Part], load(subset + Part * lanes))), ...);
    }
    (store(sums[Part], to + Part * lanes), ...);
  }
}

// The addend, if there is one, must be a single row.
void multiply_bits(const Product& product, const Bits& bits) {
  alignas(64) SubsetSums table;
  alignas(64) float strip[word_bits * strip_width];
  alignas(64) float bias[strip_width];
  struct alignas(64) Partial {
    float sums[strip_rows * strip_width];
  };
  thread_local const auto partial = std::make_unique<Partial>();
  float* sums = partial->sums;

  const int64_t block = even_block(product.rows, strip_rows, 1);
  for (int64_t row = 0; row < product.rows; row += block) {
    const int64_t rows = std::min(block, product.rows - row);
    for (int64_t column = 0; column < product.columns; column += strip_width) {
      const int64_t columns = std::min(strip_width, product.columns - column);
      float* out = product.out + row * product.out_stride + column;
      std::fill_n(bias, strip_width, 0.0F);
      if (product.addend) std::copy_n(product.addend + column, columns, bias);
      for (int64_t term = 0; term < product.depth; term += word_bits) {
        const int64_t depth = std::min(word_bits, product.depth - term), groups = hwy::DivCeil(depth, 4);
        pack_panel(product.right.from(term, column), depth, columns, strip_width, strip);
        for (int64_t j = 0; j < columns && term + word_bits < product.depth; ++j) {
          const float* next = product.right.from(term + word_bits, column + j).data;
          hwy::Prefetch(next + word_bits / 2 - 1);
          hwy::Prefetch(next + word_bits - 1);
        }
        std::fill(strip + depth * strip_width, strip + 4 * groups * strip_width, 0.0F);
        tabulate(strip, groups, bits.off + term, bits.on + term, table);
        const bool direct = term + depth == product.depth && columns == strip_width;
        add_subsets(table, groups, bits.words + term / word_bits * bits.rows + row, rows, term == 0 ? bias : sums,
                    term == 0 ? 0 : strip_width, direct ? out : sums, direct ? product.out_stride : strip_width,
                    std::make_integer_sequence<int, strip_vectors>());
      }
      for (int64_t i = 0; columns < strip_width && i < rows; ++i) {
        for_vectors(0, columns, [=, stride = product.out_stride](auto at) HWY_ATTR {
          at.store(at.load(sums + i * strip_width), out + i * stride);
        });
      }
    }
  }
}

}  // namespace lvzoo::kernels::simd::HWY_NAMESPACE
