#include <lvzoo/models/emissions/small_gaussians.h>

#include <numbers>

namespace lvzoo::small_gaussians {
namespace {

// A matrix of doubles in row order, in someone else's memory.
struct Rows {
  double* first;
  int64_t columns;
  double* operator[](int64_t row) const { return first + row * columns; }
};

Rows matrix_in(const Tensor& stack, int64_t index) {
  return {stack.data_ptr<double>() + index * stack.stride(0), stack.size(2)};
}

// In place, on the lower triangle. Returns false unless the matrix is positive definite.
bool cholesky(Rows a) {
  for (int64_t i = 0; i < a.columns; ++i) {
    for (int64_t j = 0; j <= i; ++j) {
      const double rest = a[i][j] - std::inner_product(a[i], a[i] + j, a[j], 0.0);
      if (i == j && (!std::isfinite(rest) || rest <= 0)) return false;
      a[i][j] = i == j ? std::sqrt(rest) : rest / a[j][j];
    }
  }
  return true;
}

// The Cholesky factor of the covariance.
bool find_root(Rows factor, double floor, Rows root) {
  const int64_t size = root.columns;
  std::vector<double> entries(factor[0], factor[size]);
  const Rows lower{entries.data(), size};
  for (int64_t i = 0; i < size; ++i) {
    lower[i][i] = std::exp(lower[i][i]);
    for (int64_t j = 0; j <= i; ++j)
      root[i][j] = std::inner_product(lower[j], lower[j] + j + 1, lower[i], i == j ? floor : 0);
  }
  return cholesky(root);
}

// Turns the lower triangle of a covariance into its factor.
bool pack(Rows covariance, double floor) {
  constexpr double kLeastShare = 1e-12;  // of the trace, for an eigenvalue that rounding leaves alone
  const int64_t size = covariance.columns;
  std::vector<double> entries(covariance[0], covariance[size]);
  const Rows lowered{entries.data(), size};
  double trace = 0;
  for (int64_t i = 0; i < size; ++i) trace += covariance[i][i];
  for (int64_t i = 0; i < size; ++i) {
    lowered[i][i] -= 2 * floor + kLeastShare * trace;
    covariance[i][i] -= floor;
  }
  if (!cholesky(lowered) || !cholesky(covariance)) return false;
  for (int64_t i = 0; i < size; ++i) covariance[i][i] = std::log(covariance[i][i]);
  return true;
}

}  // namespace

bool suit(const Tensor& factor) {
  constexpr int64_t kMostColumns = 24;
  return !torch::GradMode::is_enabled() && factor.is_cpu() && factor.scalar_type() == torch::kDouble &&
         factor.size(1) <= kMostColumns && factor.is_contiguous();
}

Tensor natural_parameters(const Tensor& mean, const Tensor& factor, double floor) {
  const int64_t classes = mean.size(0), size = mean.size(1), width = size + 1;
  Tensor natural = torch::zeros({classes, width, width}, torch::kDouble);
  std::vector<double> entries(size * (size + width));
  const Rows root{entries.data(), size}, whitened{root[size], width};
  for (int64_t k = 0; k < classes; ++k) {
    if (k < factor.size(0) && !find_root(matrix_in(factor, k), floor, root)) return {};
    const auto centre = mean.accessor<double, 2>()[k];
    const Rows out = matrix_in(natural, k);
    // Solves root * whitened = (-mean, I), a row at a time.
    for (int64_t i = 0; i < size; ++i) {
      for (int64_t column = 0; column < width; ++column) {
        double rest = column == 0 ? -centre[i] : column == i + 1 ? 1 : 0;
        for (int64_t j = 0; j < i; ++j) rest -= root[i][j] * whitened[j][column];
        whitened[i][column] = rest / root[i][i];
      }
      for (int64_t a = 0; a <= i + 1; ++a) {
        for (int64_t b = 0; b <= i + 1; ++b) out[a][b] -= whitened[i][a] * whitened[i][b] / 2;
      }
      out[0][0] -= std::log(root[i][i]) + std::log(2 * std::numbers::pi) / 2;
    }
  }
  return natural;
}

bool maximize(const Tensor& statistics, double floor, double fewest_rows, const Tensor& mean, const Tensor& factor) {
  const int64_t classes = mean.size(0), size = mean.size(1), covariances = factor.size(0);
  const Tensor all_sums = statistics.contiguous(), centres = torch::empty({classes, size}, torch::kDouble),
               packed = torch::zeros(factor.sizes(), torch::kDouble);
  std::vector<double> rows(covariances);
  for (int64_t k = 0; k < classes; ++k) {
    const Rows sums = matrix_in(all_sums, k), scatter = matrix_in(packed, k % covariances);
    const auto sum = [&](int64_t i, int64_t j) { return (sums[i][j] + sums[j][i]) / 2; };
    if (sum(0, 0) <= fewest_rows) return false;
    rows[k % covariances] += sum(0, 0);
    double* centre = centres.data_ptr<double>() + k * size;
    for (int64_t i = 0; i < size; ++i) {
      centre[i] = sum(0, i + 1) / sum(0, 0);
      for (int64_t j = 0; j <= i; ++j) scatter[i][j] += sum(i + 1, j + 1) - sum(0, 0) * centre[i] * centre[j];
    }
  }
  for (int64_t k = 0; k < covariances; ++k) {
    const Rows covariance = matrix_in(packed, k);
    for (double& entry : std::span(covariance[0], covariance[size])) entry /= rows[k];
    if (!pack(covariance, floor)) return false;
  }
  mean.copy_(centres);
  factor.copy_(packed);
  return true;
}

}  // namespace lvzoo::small_gaussians
