#include <lvzoo/inference/diagnostics/interval.h>

#include <boost/math/distributions/students_t.hpp>

#include <cmath>
#include <numeric>

namespace lvzoo {

double student_quantile(double coverage, int64_t degrees_of_freedom) {
  if (coverage <= 0) return 0;
  if (coverage >= 1) return INFINITY;
  return boost::math::quantile(boost::math::students_t(static_cast<double>(degrees_of_freedom)), (1 + coverage) / 2);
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
