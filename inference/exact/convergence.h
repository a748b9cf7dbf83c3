// Whether an iteration that never lowers its objective has converged. Gains shrink about geometrically near an optimum,
// so if the latest passes gained g and those before them g / r, what remains is g r / (1 - r) (Aitken's extrapolation;
// Bohning et al. 1994). Only differences are used, so the units of the data do not matter.
#pragma once

#include <span>

namespace lvzoo {

// `objectives` has a value for each pass, from before its update, and each value covers this many `observations`.
// `tolerance` is in nats for one observation, and 0 is never met.
bool has_converged(std::span<const double> objectives, double observations, double tolerance);

// Accelerated EM reports the same objective again while it tries a leap. The mean of its equal values may be rounded.
bool is_repeat(double objective, double earlier);

}  // namespace lvzoo
