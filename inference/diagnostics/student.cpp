#include <lvzoo/inference/diagnostics/student.h>

#include <cmath>
#include <numbers>
#include <numeric>

namespace lvzoo {
namespace {

// P(|T| < sqrt(n) tan(angle)) for n degrees of freedom. With that substitution the density is proportional to
// cos^(n-1), whose integral has a reduction formula.
double central_mass(double angle, int64_t degrees) {
  const double cosine = std::cos(angle);
  const bool odd = degrees % 2 == 1;
  double term = std::sin(angle) * (odd ? cosine : 1);
  double sum = 0;
  for (int64_t k = odd ? 3 : 2; k <= degrees; k += 2) {
    sum += term;
    term *= cosine * cosine * static_cast<double>(k - 1) / static_cast<double>(k);
  }
  return odd ? (angle + sum) * 2 / std::numbers::pi : sum;
}

}  // namespace

double student_quantile(double coverage, int64_t degrees_of_freedom) {
  double low = 0;
  double high = std::numbers::pi / 2;
  for (int i = 0; i < 60; ++i) {
    const double middle = (low + high) / 2;
    (central_mass(middle, degrees_of_freedom) < coverage ? low : high) = middle;
  }
  return std::sqrt(degrees_of_freedom) * std::tan(low);
}

Interval mean_interval(const std::vector<double>& values, double coverage) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  if (values.size() < 2) return {mean, NAN};
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {mean, student_quantile(coverage, std::ssize(values) - 1) * std::sqrt(squares / (count - 1) / count)};
}

}  // namespace lvzoo
