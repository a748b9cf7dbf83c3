// The one rule for when a dynamic program may work on rescaled probabilities in place of their logarithms.
//
// Every factor is scaled to at most 1, so a term that underflows is smaller than about the least normal number of its
// type. A sum is trusted if it is at least about the square root of that number: what it lost is then far below its
// rounding, and its first two derivatives are finite. Every state's sum must pass, and not just their total, because
// any state may come to matter later. What fails is computed again from logarithms, in float64.
#pragma once

namespace lvzoo::kernels {

inline constexpr float least_trusted_float = 1e-18F;
inline constexpr double least_trusted_double = 1e-150;

}  // namespace lvzoo::kernels
