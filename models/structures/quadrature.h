#pragma once

#include <lvzoo/models/distributions/gaussian.h>
#include <lvzoo/models/structures/enumeration.h>

namespace lvzoo {

// The error in nats that a log-integral may have, beyond the rounding of its integrand.
constexpr double kQuadratureTolerance = 2e-3;

// Maps latents [n, D] to points [n, F] such that half the squared distance between two near ones is the KL divergence
// between their p(x | z). A mode can lie unseen between two nodes only if the decoder moves far between them.
using FisherCoordinates = std::function<Tensor(const Tensor&)>;

// The integral of exp(log_density(z)) over one or two dimensions, as an Enumeration of the nodes that matter. The space
// is cut into boxes, in units of `reference` (a prior, [1, D]), each with the 9-point rule of Clenshaw and Curtis
// (1960) along every axis. A box is halved while it could hide a peak that matters, or while the 5-point rule
// disagrees. Each example has boxes of its own, so its integral does not depend on the others. Throws a Divergence if
// one does not settle. `log_density`, `piece` and `parameters` are as for Nodes::map.
Enumeration quadrature(const Gaussian& reference, const Nodes::Function& log_density, int64_t piece,
                       const std::vector<Tensor>& parameters, const FisherCoordinates& coordinates = {});

}  // namespace lvzoo
