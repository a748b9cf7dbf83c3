#pragma once

#include <lvzoo/models/distributions/gaussian.h>
#include <lvzoo/models/structures/enumeration.h>

namespace lvzoo {

// Two grids in a row must agree on every example's log-integral to within this many nats.
constexpr double kQuadratureTolerance = 2e-3;

// The integral of exp(log_density(z)) over one or two dimensions by the trapezoid rule, as an Enumeration of the
// grid points that matter. The grid is laid out in units of `reference` (a prior, [1, D]), widened until its rim
// holds no mass, and halved where the mass lies until the estimate settles. If it does not settle, this throws.
// `log_density`, `piece` and `parameters` are as for Nodes::map.
Enumeration quadrature(const Gaussian& reference, const Nodes::Function& log_density, int64_t piece,
                       const std::vector<Tensor>& parameters);

}  // namespace lvzoo
