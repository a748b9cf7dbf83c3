// p(x | k) = Normal(mean[k], covariance[k]), with parameters in standard units and densities of the data as given.
//
// diagonal   covariance = exp(2 log_scale) + floor, for log_scale [K, D]
// spherical  the same for the widest column, with log_scale [K, 1]; in the data's units, every column has that variance
// full       covariance = F F' + floor I, where F is the lower triangle of factor [K, D, D], with exp on its diagonal
// tied       the same, with one factor [1, D, D] for all classes
//
// With standardized inputs u, the mean is mean[k] + slopes[k] u.
//
// The floor is --min-variance. Missing values are integrated out, and the M-step maximizes subject to the floor, so EM
// never lowers the likelihood. Classes start at the clusters of k-means.
#pragma once

#include <lvzoo/models/emissions/emission.h>

namespace lvzoo {

struct ImportedTables;

EmissionSpec gaussian_emission();
std::vector<Option> gaussian_options();

// The values of --covariance that give different models at these sizes.
std::vector<std::string> distinct_covariances(int64_t classes, int64_t columns, bool has_regressors);

// From the keys `means` [K, D] and `covariances` [K, D, D].
ImportedTables read_gaussian_tables(const Json& tables, int64_t classes);

}  // namespace lvzoo
