// What importance weights tell of the mass that they have not yet seen.
#pragma once

#include <lvzoo/models/batch.h>

namespace lvzoo {

// The shape k, [B], of a generalized Pareto distribution fitted to the largest of the weights exp(`log_weights`) [S, B]
// (Zhang and Stephens 2009; Vehtari et al. 2024). The weights have no variance from k = 1/2, and from 1 their mean
// rests on samples rarer than any drawn. NaN where there are too few distinct weights to fit.
Tensor pareto_k(const Tensor& log_weights);

// By how much log (sum w / S) exceeds its mean over ten disjoint tenths of the weights, [B]. That is the bias which the
// last tenfold of samples took away.
Tensor growth_from_a_tenth(const Tensor& log_weights);

}  // namespace lvzoo
