// Matrix products and transposes, on all threads.
#include <lvzoo/core/kernels/adapter.h>
#include <lvzoo/core/kernels/kernels.h>

#include <algorithm>
#include <atomic>

namespace lvzoo::kernels {
namespace {

// In multiply-adds: where a BLAS that is tuned for the CPU takes over.
constexpr int64_t large_product = 1 << 23;
// With fewer rows, tabulating sums for binary inputs costs more than it saves.
constexpr int64_t least_bit_rows = 20;

int64_t work_of(const simd::Product& product) { return product.rows * product.columns * product.depth; }

simd::Product columns_of(simd::Product product, int64_t begin, int64_t end) {
  product.columns = end - begin;
  product.right = product.right.from(0, begin);
  product.out += begin;
  if (product.addend) product.addend += begin;
  return product;
}

Tensor borrow(const simd::Matrix& matrix, int64_t rows, int64_t columns) {
  return at::from_blob(const_cast<float*>(matrix.data), {rows, columns}, {matrix.row_stride, matrix.column_stride},
                       torch::kFloat);
}

void multiply_with_blas(const simd::Product& product) {
  Tensor out = borrow({product.out, product.out_stride}, product.rows, product.columns);
  if (product.addend && product.addend != product.out)
    out.copy_(borrow({product.addend, product.addend_stride}, product.rows, product.columns));
  out.addmm_(borrow(product.left, product.rows, product.depth), borrow(product.right, product.depth, product.columns),
             /*beta=*/product.addend ? 1 : 0);
}

// Each thread sums over its own part of the depth, and so reads the rows that it has just written elsewhere.
void multiply_by_depth(const simd::Product& product, int64_t parts) {
  const int64_t size = product.rows * product.columns;
  const Tensor memory = empty_floats({parts - 1, size});
  float* partial = floats(memory);
  run_parts(parts, [&](int64_t part) {
    const auto [begin, end] = range_of(part, parts, product.depth, 1);
    simd::Product own = product;
    if (part > 0)
      own = {.rows = own.rows, .columns = own.columns, .out = partial + (part - 1) * size, .out_stride = own.columns};
    own.depth = end - begin;
    own.left = product.left.from(0, begin);
    own.right = product.right.from(begin, 0);
    simd::multiply(own);
  });
  for (int64_t row = 0; row < product.rows; ++row) {
    simd::add_rows({partial + row * product.columns, size}, parts - 1, product.columns, nullptr,
                   product.out + row * product.out_stride);
  }
}

}  // namespace

bool multiply_if_binary(const simd::Product& product) {
  if (product.rows < least_bit_rows || product.columns < 64 || work_of(product) < product_grain) return false;
  const float* first = product.left.data;
  // Three rows turn away nearly every dense input.
  for (int64_t i = 0; i < std::min<int64_t>(product.depth, 32); ++i) {
    const float a = first[i], b = first[product.depth + i], c = first[2 * product.depth + i];
    if (a != b && b != c && a != c) return false;
  }
  std::vector<uint32_t> words((product.depth + 31) / 32 * product.rows);
  std::vector<float> off(simd::padded(product.depth)), on(off.size());
  const simd::Bits bits{words.data(), product.rows, off.data(), on.data()};
  simd::find_levels(first, product.depth, bits);
  std::atomic<bool> binary = true;
  run_ranges(product.rows, parts_for(product.rows * product.depth, 1 << 16), 16, [&](int64_t begin, int64_t end) {
    if (!simd::encode_bits(first, begin, end, product.depth, bits)) binary = false;
  });
  if (!binary) return false;
  run_ranges(product.columns, parts_for(work_of(product), product_grain), simd::widest_panel,
             [&](int64_t begin, int64_t end) { simd::multiply_bits(columns_of(product, begin, end), bits); });
  return true;
}

void multiply_in_parallel(const simd::Product& product) {
  if (work_of(product) >= large_product && !simd::multiply_rivals_blas()) return multiply_with_blas(product);
  const int64_t parts = parts_for(work_of(product), product_grain);
  if (parts > 1 && product.depth >= 8 * parts * std::max(product.rows, product.columns))
    return multiply_by_depth(product, parts);
  run_ranges(product.columns, parts, 16,
             [&](int64_t begin, int64_t end) { simd::multiply(columns_of(product, begin, end)); });
}

void add_rows(const float* matrix, int64_t rows, int64_t columns, const float* weights, float* out) {
  run_ranges(columns, parts_for(rows * columns, 1 << 16), 16, [&](int64_t begin, int64_t end) {
    simd::add_rows({matrix + begin, columns}, rows, end - begin, weights, out + begin);
  });
}

Tensor packed(const simd::Matrix& right, int64_t depth, int64_t columns) {
  Tensor panels = empty_floats({simd::packed_columns(columns), depth});
  float* out = floats(panels);
  run_ranges(columns, parts_for(depth * columns, 1 << 16), simd::widest_panel, [&](int64_t begin, int64_t end) {
    simd::pack(right.from(0, begin), depth, end - begin, out + begin * depth);
  });
  return panels;
}

Tensor transposed(const Tensor& matrix) {
  if (!fusable(matrix) || !matrix.is_contiguous()) return matrix.t().contiguous();
  const int64_t rows = matrix.size(1), columns = matrix.size(0);
  Tensor result = empty_floats({rows, columns});
  const simd::Matrix source{floats(matrix), 1, rows};
  float* out = floats(result);
  // Threads share out the longer side, as they will in whatever reads the result.
  run_ranges(std::max(rows, columns), parts_for(rows * columns, 1 << 15), 16, [&](int64_t begin, int64_t end) {
    if (rows >= columns) return simd::copy(source.from(begin, 0), end - begin, columns, out + begin * columns, columns);
    simd::copy(source.from(0, begin), rows, end - begin, out + begin, columns);
  });
  if (!needs_gradient(matrix)) return result;
  return with_derivative(result,
                         {.inputs = {matrix},
                          .backward = [](const Backward& pass) { return variable_list{transposed(pass.upstream)}; },
                          .twin = [](const variable_list& saved) { return saved[0].t(); }});
}

}  // namespace lvzoo::kernels
