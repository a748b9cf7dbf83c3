// A dense matrix product. A tile of 6 rows by 2 vectors stays in registers, a packed panel of the right operand in the
// first-level cache, and a block of the left operand in the second.

namespace lvzoo::kernels::simd::HWY_NAMESPACE {

constexpr int64_t tile_rows = 6;
constexpr int64_t panel_width = 2 * lanes;
constexpr int64_t block_depth = 256;
constexpr int64_t block_rows = 40 * tile_rows;
constexpr int64_t panel_floats = block_depth * panel_width;

// Four floats from each of the rows 0, 4, 8, ... of a matrix, side by side.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_quads(Tag quads, const float* from, int64_t stride) {
  if constexpr (hn::MaxLanes(Tag()) <= 4) {
    return hn::LoadU(quads, from);
  } else {
    constexpr hn::Half<Tag> half;
    return hn::Combine(quads, load_quads(half, from + hn::MaxLanes(half) * stride, stride),
                       load_quads(half, from, stride));
  }
}

// to[k * to_stride + j] = from[j * from_stride + k], for k < 4 and j < lanes.
HWY_INLINE void transpose_four(const float* from, [[maybe_unused]] int64_t from_stride, float* to, int64_t to_stride) {
#if HWY_TARGET == HWY_SCALAR
  for (int64_t k = 0; k < 4; ++k) to[k * to_stride] = from[k];
#else
  const Vector a = load_quads(tag, from, from_stride);
  const Vector b = load_quads(tag, from + from_stride, from_stride);
  const Vector c = load_quads(tag, from + 2 * from_stride, from_stride);
  const Vector d = load_quads(tag, from + 3 * from_stride, from_stride);
  const Vector ac_low = hn::InterleaveLower(tag, a, c), ac_high = hn::InterleaveUpper(tag, a, c);
  const Vector bd_low = hn::InterleaveLower(tag, b, d), bd_high = hn::InterleaveUpper(tag, b, d);
  store(hn::InterleaveLower(tag, ac_low, bd_low), to);
  store(hn::InterleaveUpper(tag, ac_low, bd_low), to + to_stride);
  store(hn::InterleaveLower(tag, ac_high, bd_high), to + 2 * to_stride);
  store(hn::InterleaveUpper(tag, ac_high, bd_high), to + 3 * to_stride);
#endif
}

// Copies a matrix whose rows are not contiguous into one whose rows are.
HWY_INLINE void copy_across(const Matrix& from, int64_t rows, int64_t columns, float* out, int64_t out_stride) {
  for (int64_t first = 0; first < columns; first += lanes) {
    const int64_t last = std::min(columns, first + lanes);
    int64_t k = 0;
    if (from.row_stride == 1 && last == first + lanes) {
      for (; k + 4 <= rows; k += 4)
        transpose_four(from.from(k, first).data, from.column_stride, out + k * out_stride + first, out_stride);
    }
    for (; k < rows; ++k) {
      for (int64_t j = first; j < last; ++j) out[k * out_stride + j] = *from.from(k, j).data;
    }
  }
}

// Copies the first `columns` columns into panel [depth, width], with zeros in the rest.
HWY_NOINLINE void pack_panel(Matrix right, int64_t depth, int64_t columns, int64_t width, float* panel) {
  if (columns < width) std::fill_n(panel, depth * width, 0.0F);
  if (right.column_stride == 1) {
    for (int64_t k = 0; k < depth; ++k) {
      const float* row = right.from(k, 0).data;
      // No hardware prefetcher follows one line a row, so ask for the next panel's now.
      hwy::Prefetch(row + 2 * width - 1);
      for_vectors(0, columns, [=](auto at) HWY_ATTR { store(at.load(row), panel + k * width + at.offset); });
    }
    return;
  }
  copy_across(right, depth, columns, panel, width);
}

void copy(const Matrix& from, int64_t rows, int64_t columns, float* out, int64_t out_stride) {
  constexpr int64_t block = 64;
  for (int64_t row = 0; row < rows; row += block) {
    for (int64_t column = 0; column < columns; column += block) {
      copy_across(from.from(row, column), std::min(block, rows - row), std::min(block, columns - column),
                  out + row * out_stride + column, out_stride);
    }
  }
}

void pack(const Matrix& right, int64_t depth, int64_t columns, float* packed) {
  for (int64_t j = 0; j < columns; j += panel_width) {
    pack_panel(right.from(0, j), depth, std::min(panel_width, columns - j), panel_width, packed + j * depth);
  }
}

// Copies a left operand whose columns are contiguous into tiles of [depth, tile_rows].
HWY_NOINLINE void pack_left(Matrix left, int64_t rows, int64_t depth, float* tiles) {
  for (int64_t k = 0; k < depth; ++k) {
    const float* column = left.from(0, k).data;
    for (int64_t i = 0; k + 4 < depth && i < rows; i += 16) hwy::Prefetch(left.from(i, k + 4).data);
    int64_t i = 0;
    for (; i + tile_rows <= rows; i += tile_rows)
      hwy::CopyBytes<tile_rows * sizeof(float)>(column + i, tiles + i * depth + k * tile_rows);
    for (int64_t r = 0; i + r < rows; ++r) tiles[i * depth + k * tile_rows + r] = column[i + r];
  }
}

struct Tile {
  Matrix left;
  const float* panel;
  int64_t depth, columns;
  float* out;
  int64_t out_stride;
  const float* addend;
  int64_t addend_stride;
};

// The pack expansions unroll every loop over rows, which keeps the sums in registers.
template <int... Row>
HWY_NOINLINE void multiply_tile(const Tile& tile) {
  Vector low[] = {all(0 * Row)...}, high[] = {all(0 * Row)...};

  const float* left[] = {tile.left.from(Row, 0).data...};

  const int64_t step = tile.left.column_stride, out_stride = tile.out_stride;
  int64_t place = 0;
  float* out = tile.out;
  (hwy::Prefetch(out + Row * out_stride + panel_width - 1), ...);
  const float* end = tile.panel + tile.depth * panel_width;
  HWY_UNROLL(2)
  for (const float* right = tile.panel; right != end; right += panel_width, place += step) {
    // A compiler that can follow this index rewrites it into several additions for each row.
    hwy::PreventElision(place);
    const Vector first = load(right), second = load(right + lanes);
    Vector factor;
    ((factor = all(left[Row][place]), low[Row] = hn::MulAdd(factor, first, low[Row]),
      high[Row] = hn::MulAdd(factor, second, high[Row])),
     ...);
  }
  const float* addend = tile.addend;
  const int64_t addend_stride = tile.addend_stride;
  if (tile.columns == panel_width) {
    if (addend) {
      ((low[Row] = hn::Add(low[Row], load(addend + Row * addend_stride)),
        high[Row] = hn::Add(high[Row], load(addend + Row * addend_stride + lanes))),
       ...);
    }
    ((store(low[Row], out + Row * out_stride), store(high[Row], out + Row * out_stride + lanes)), ...);
    return;
  }
  float sums[sizeof...(Row)][panel_width];
  ((store(low[Row], sums[Row]), store(high[Row], sums[Row] + lanes)), ...);
  for (int64_t row = 0; row < static_cast<int64_t>(sizeof...(Row)); ++row) {
    for_vectors(0, tile.columns, [&](auto at) HWY_ATTR {
      const Vector sum = at.load(sums[row]);
      at.store(addend ? hn::Add(sum, at.load(addend + row * addend_stride)) : sum, out + row * out_stride);
    });
  }
}

HWY_INLINE void multiply_tile(const Tile& tile, int64_t rows) {
  switch (rows) {
    case 1:
      return multiply_tile<0>(tile);
    case 2:
      return multiply_tile<0, 1>(tile);
    case 3:
      return multiply_tile<0, 1, 2>(tile);
    case 4:
      return multiply_tile<0, 1, 2, 3>(tile);
    case 5:
      return multiply_tile<0, 1, 2, 3, 4>(tile);
    default:
      return multiply_tile<0, 1, 2, 3, 4, 5>(tile);
  }
}

// The share of the product from `rows` rows at `row` and `depth` terms at `term`.
HWY_INLINE void multiply_block(const Product& product, int64_t row, int64_t rows, int64_t term, int64_t depth) {
  Matrix left = product.left.from(row, term);
  int64_t tile_stride = left.row_stride;
  if (left.row_stride == 1 && left.column_stride > 64 && depth > 32) {
    thread_local std::vector<float> tiles(block_rows * block_depth);
    pack_left(left, rows, depth, tiles.data());
    left = {tiles.data(), 1, tile_rows};
    tile_stride = depth;
  }
  const float* addend = term == 0 ? product.addend : product.out;
  const int64_t addend_stride = term == 0 ? product.addend_stride : product.out_stride;

  // Shallow panels are taken several at a time, so that the output is written in long runs.
  alignas(64) float panels[panel_floats];
  const int64_t group = block_depth / depth * panel_width;
  for (int64_t first = 0; first < product.columns; first += group) {
    const int64_t last = std::min(product.columns, first + group);
    if (!product.packed_right) HWY_NAMESPACE::pack(product.right.from(term, first), depth, last - first, panels);
    for (int64_t i = 0; i < rows; i += tile_rows) {
      for (int64_t j = first; j < last; j += panel_width) {
        multiply_tile({.left = {left.data + i * tile_stride, left.row_stride, left.column_stride},
                       .panel = product.packed_right ? product.packed_right + j * product.depth + term * panel_width
                                                     : panels + (j - first) * depth,
                       .depth = depth,
                       .columns = std::min(panel_width, last - j),
                       .out = product.out + (row + i) * product.out_stride + j,
                       .out_stride = product.out_stride,
                       .addend = addend ? addend + (row + i) * addend_stride + j : nullptr,
                       .addend_stride = addend_stride},
                      rows - i);
      }
    }
  }
}

// The size of equal blocks, at most `limit` and a multiple of `unit`, that cover `size`.
HWY_INLINE int64_t even_block(int64_t size, int64_t limit, int64_t unit) {
  return hwy::DivCeil(hwy::DivCeil(size, hwy::DivCeil(size, limit)), unit) * unit;
}

void multiply(const Product& product) {
  const int64_t rows = even_block(product.rows, block_rows, tile_rows);
  const int64_t depth = even_block(product.depth, block_depth, 4);
  for (int64_t row = 0; row < product.rows; row += rows) {
    for (int64_t term = 0; term < product.depth; term += depth) {
      multiply_block(product, row, std::min(rows, product.rows - row), term, std::min(depth, product.depth - term));
    }
  }
}

}  // namespace lvzoo::kernels::simd::HWY_NAMESPACE
