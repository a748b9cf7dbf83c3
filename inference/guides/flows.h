// Normalizing flows: a diagonal Gaussian z_0 pushed through invertible steps,
//   log q(z_K) = log N(z_0) - sum_k log |det dz_k / dz_k-1|.
// An example's parameters are the Gaussian's means and log-scales and then what its steps read. To score a given z,
// a flow inverts its steps numerically, which is slower than drawing but has the right gradient.
#pragma once

#include <lvzoo/inference/guides/guide.h>

namespace lvzoo {

// z + u tanh(w . z + b), with u, w and b given by the encoder and u moved so that w . u > -1, which keeps the step
// invertible (Rezende and Mohamed 2015).
std::shared_ptr<Family> planar_flow(int64_t dimensions, int64_t depth);

// g z + (1 - g) m, where the gate g and the target m of each dimension come from a masked network that reads the
// earlier dimensions and a context from the encoder. The order reverses at each step (Kingma et al. 2016).
std::shared_ptr<Family> autoregressive_flow(int64_t dimensions, int64_t depth);

}  // namespace lvzoo
