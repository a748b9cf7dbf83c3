// p(x | k) = prod_d Poisson(x_d; exp(log_rate[k, d])). Classes start at the clusters of k-means on the counts' roots.
#pragma once

#include <lvzoo/models/emissions/emission.h>

namespace lvzoo {

struct ImportedTables;

EmissionSpec poisson_emission();

// From the key `rates` [K, D].
ImportedTables read_poisson_tables(const Json& tables, int64_t classes);

}  // namespace lvzoo
