// Student's t interval for a mean.
#pragma once

#include <cstdint>
#include <vector>

namespace lvzoo {

// The t for which Student's distribution puts `coverage` of its mass in [-t, t].
double student_quantile(double coverage, int64_t degrees_of_freedom);

struct Interval {
  double mean;
  double half_width;  // NaN with fewer than two values
};

Interval mean_interval(const std::vector<double>& values, double coverage = 0.95);

}  // namespace lvzoo
