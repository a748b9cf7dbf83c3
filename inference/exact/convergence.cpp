#include <lvzoo/inference/exact/convergence.h>

#include <algorithm>

namespace lvzoo {

bool has_converged(std::span<const double> objectives, double observations, double tolerance) {
  // A nearly symmetric start gains little for many passes, so what remains must also be small beside what was gained.
  constexpr double kShareOfGain = 0.01, kNegligible = 1e-8;
  // Gains that are dying away quickly may hide others that last.
  constexpr double kFewestPassesAhead = 100;
  // The first update only brings the start into line with the data, and tells nothing of the rate.
  const auto passes = std::ssize(objectives) - 2;
  if (tolerance == 0 || passes < 2) return false;
  const auto window = std::max<ptrdiff_t>(1, passes / 8);
  const auto before_last = [&](ptrdiff_t back) { return objectives[objectives.size() - 1 - back]; };
  const double latest = before_last(0) - before_last(window);
  const double earlier = before_last(window) - before_last(2 * window);
  if (latest <= 0) return true;  // only rounding is left
  if (latest >= earlier) return false;
  const double remaining = latest * std::max(kFewestPassesAhead / window, latest / (earlier - latest)) / observations;
  const double gained = (objectives.back() - objectives[1]) / observations;
  return remaining < std::min(tolerance, std::max(kShareOfGain * gained, kNegligible));
}

bool is_repeat(double objective, double earlier) { return std::abs(objective - earlier) <= 1e-13 * std::abs(earlier); }

}  // namespace lvzoo
