// p(x | k) = Normal(mean[k], covariance[k]), with parameters in standard units and densities of the data as given.
//
// diagonal  covariance = exp(2 log_scale) + floor
// full      covariance = F F' + floor I, where F is the lower triangle of `factor`, with exp on its diagonal
//
// The floor is --min-variance. Missing values are integrated out, and the M-step maximizes subject to the floor, so EM
// never lowers the likelihood. Classes start at the clusters of k-means.
#pragma once

#include <lvzoo/models/emissions/emission.h>

namespace lvzoo {

struct ImportedTables;

EmissionSpec gaussian_emission();
std::vector<Option> gaussian_options();

// From the keys `means` [K, D] and `covariances` [K, D, D].
ImportedTables read_gaussian_tables(const Json& tables, int64_t classes);

}  // namespace lvzoo
