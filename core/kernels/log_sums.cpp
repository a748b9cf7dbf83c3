// Normalizing log-weights: log-sum-exp, softmax and log-softmax. Each sum is kept as its largest term and the rest's
// ratio to it, since their logarithm added to a large term would round away what the gradient needs.
#include <lvzoo/core/kernels/adapter.h>
#include <lvzoo/core/kernels/kernels.h>

#include <ATen/ceil_div.h>

#include <cmath>

namespace lvzoo::kernels {
namespace {

// Rows that stay in the first-level cache, and whose sum float32 can hold accurately.
constexpr int64_t block_of_rows = 64;

// A contiguous tensor as a matrix, and the sums of its exponentials along one axis.
class ExpSums {
 public:
  // The sums are over the first axis, or else over the last.
  ExpSums(const Tensor& values, bool over_first, const Tensor& row_bias = {})
      : over_first_(over_first),
        rows_(over_first ? values.size(0) : values.numel() / values.size(-1)),
        matrix_{floats(values), floats(row_bias), values.numel() / rows_},
        largest_(over_first ? matrix_.columns : rows_),
        sums_(largest_.size()) {
    if (over_first) {
      sum_columns();
    } else {
      for_rows([&](int64_t begin, int64_t end) {
        simd::exp_sums_of_rows(matrix_, begin, end, largest_.data(), sums_.data());
      });
    }
  }

  void write_logs(double addend, float* out) const {
    for (size_t i = 0; i < sums_.size(); ++i) out[i] = static_cast<float>(addend + largest_[i] + std::log(sums_[i]));
  }

  // The softmax of the same values, times a factor for each sum if there are factors. It is 0 where all are -inf.
  Tensor softmax(const Tensor& values, const float* factors = nullptr) const {
    std::vector<float> scales(sums_.size());
    for (size_t i = 0; i < sums_.size(); ++i) scales[i] = sums_[i] == 0 ? 0 : (factors ? factors[i] : 1) / sums_[i];
    Tensor result = empty_floats(values.sizes());
    const simd::LogWeights matrix{floats(values), nullptr, matrix_.columns};
    const auto loop = over_first_ ? simd::scaled_exp_by_column : simd::scaled_exp_by_row;
    for_rows([&, out = floats(result)](int64_t begin, int64_t end) {
      loop(matrix, begin, end, largest_.data(), scales.data(), out);
    });
    return result;
  }

  void write_log_softmax_of_columns(float* out) const {
    std::vector<float> log_sums(sums_.size());
    std::ranges::transform(sums_, log_sums.begin(), [](float sum) { return std::log(sum); });
    for_rows([&](int64_t begin, int64_t end) {
      simd::normalize_columns(matrix_, begin, end, largest_.data(), log_sums.data(), out);
    });
  }

 private:
  void for_rows(c10::function_ref<void(int64_t, int64_t)> task, int64_t alignment = 1) const {
    run_ranges(rows_, parts_for(rows_ * matrix_.columns, 8192), alignment, task);
  }

  void sum_columns() {
    if (rows_ <= block_of_rows) return simd::exp_sums_of_columns(matrix_, 0, rows_, largest_.data(), sums_.data());
    const int64_t columns = matrix_.columns, blocks = at::ceil_div(rows_, block_of_rows);
    std::vector<float> largest(blocks * columns), sums(blocks * columns), unused(columns);
    const auto sum_blocks = [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; row += block_of_rows) {
        const int64_t place = row / block_of_rows * columns;
        simd::exp_sums_of_columns(matrix_, row, std::min(end, row + block_of_rows), &largest[place], &sums[place]);
      }
    };
    for_rows(sum_blocks, block_of_rows);
    simd::exp_sums_of_columns({largest.data(), nullptr, columns}, 0, blocks, largest_.data(), unused.data());
    std::vector<double> totals(columns);
    for (int64_t place = 0; place < blocks * columns; place += columns) {
      for (int64_t i = 0; i < columns; ++i) totals[i] += sums[place + i] * std::exp(largest[place + i] - largest_[i]);
    }
    std::ranges::copy(totals, sums_.begin());
  }

  bool over_first_;
  int64_t rows_;
  simd::LogWeights matrix_;
  std::vector<float> largest_, sums_;
};

variable_list log_softmax_gradients(const Backward& pass) {
  const Tensor& normalized = pass.saved[2];
  const int64_t rows = normalized.size(0), columns = normalized.size(1);
  const float* upstream = floats(pass.upstream);
  const int64_t parts = parts_for(rows * columns, 8192);
  std::vector<float> sums_by_part(parts * simd::padded(columns)), column_sums(columns);
  run_parts(parts, [&](int64_t part) {
    const auto [begin, end] = range_of(part, parts, rows, 1);
    simd::add_rows({upstream + begin * columns, columns}, end - begin, columns, nullptr,
                   &sums_by_part[part * simd::padded(columns)]);
  });
  simd::add_rows({sums_by_part.data(), simd::padded(columns)}, parts, columns, nullptr, column_sums.data());
  variable_list gradients{empty_floats({rows, columns}), empty_floats({rows})};
  const simd::LogWeights matrix{floats(normalized), nullptr, columns};
  run_ranges(rows, parts, 1,
             [&, out = floats(gradients[0]), by_row = floats(gradients[1])](int64_t begin, int64_t end) {
               simd::log_softmax_gradient(matrix, begin, end, upstream, column_sums.data(), out, by_row);
             });
  return gradients;
}

Tensor log_sum_exp_of_doubles(const Tensor& values) {
  const auto [shares, log_sums] = normalized_rows(values);
  if (!needs_gradient(values)) return log_sums;
  const auto backward = [](const Backward& pass) {
    const Tensor gradient = torch::empty_like(pass.saved[1]);
    const int64_t columns = gradient.size(-1);
    const double* share = doubles(pass.saved[1]);
    double* out = doubles(gradient);
    for (const double upstream : std::span(doubles(pass.upstream), pass.upstream.numel())) {
      for (int64_t k = 0; k < columns; ++k) *out++ = upstream * *share++;
    }
    return variable_list{gradient};
  };
  return with_derivative(
      log_sums, {.inputs = {values}, .kept = {shares}, .backward = backward, .twin = [](const variable_list& saved) {
                   return plain::log_sum_exp(saved[0], saved[0].dim() - 1, 0);
                 }});
}

}  // namespace

NormalizedRows normalized_rows(const Tensor& values) {
  const NormalizedRows rows{torch::empty(values.sizes(), torch::kDouble),
                            torch::empty(values.sizes().slice(0, values.dim() - 1), torch::kDouble)};
  run_ranges(rows.log_sums.numel(), parts_for(values.numel(), 8192), 1,
             [from = doubles(values), columns = values.size(-1), shares = doubles(rows.shares),
              log_sums = doubles(rows.log_sums)](int64_t begin, int64_t end) {
               simd::normalize_rows(from, columns, begin, end, shares, log_sums);
             });
  return rows;
}

Tensor log_sum_exp(const Tensor& x, int64_t axis, double addend) {
  axis = at::maybe_wrap_dim(axis, x.dim());
  const bool over_last = axis == x.dim() - 1;
  if (is_fusable_double(x) && over_last && addend == 0) return log_sum_exp_of_doubles(x.contiguous());
  if (!fusable(x) || x.dim() == 0 || (axis != 0 && !over_last)) return plain::log_sum_exp(x, axis, addend);
  const Tensor values = x.contiguous();
  ExpSums sums(values, !over_last);
  Tensor result = empty_floats(x.sizes().slice(over_last ? 0 : 1, x.dim() - 1));
  sums.write_logs(addend, floats(result));
  if (!needs_gradient(x)) return result;
  const auto backward = [sums = std::move(sums)](const Backward& pass) {
    return variable_list{sums.softmax(pass.saved[0], floats(pass.upstream))};
  };
  return with_derivative(result, {.inputs = {values}, .backward = backward, .twin = [axis](const variable_list& saved) {
                                    return plain::log_sum_exp(saved[0], axis, 0);
                                  }});
}

Tensor softmax_of_columns(const Tensor& x) {
  if (!fusable(x) || x.dim() != 2 || !x.is_contiguous()) return x.detach().softmax(0);
  return ExpSums(x, /*over_first=*/true).softmax(x);
}

Tensor log_softmax_of_columns(const Tensor& matrix, const Tensor& row_bias) {
  TORCH_CHECK(matrix.dim() == 2 && row_bias.sizes() == matrix.size(0), "expected a matrix [R, C] and a bias [R], not ",
              matrix.sizes(), " and ", row_bias.sizes());
  const auto twin = [](const variable_list& saved) { return (saved[0] + saved[1].unsqueeze(1)).log_softmax(0); };
  if (!fusable(matrix, row_bias)) return twin({matrix, row_bias});
  variable_list inputs{matrix.contiguous(), row_bias.contiguous()};
  Tensor result = empty_floats(matrix.sizes());
  ExpSums(inputs[0], /*over_first=*/true, inputs[1]).write_log_softmax_of_columns(floats(result));
  if (!needs_gradient(matrix, row_bias)) return result;
  return with_derivative(
      result, {.inputs = std::move(inputs), .kept = {result}, .backward = log_softmax_gradients, .twin = twin});
}

}  // namespace lvzoo::kernels
