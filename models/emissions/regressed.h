// Counts, bits or classes whose log-rates or logits depend on standardized inputs, with one Regression for each class
// and column.
#pragma once

#include <lvzoo/models/emissions/emission.h>

namespace lvzoo {

// `plain` is the emission without inputs, from whose parameters it starts.
std::shared_ptr<Emission> regressed_emission(const Emission& plain, const DataShape& data, const Options& options);

}  // namespace lvzoo
