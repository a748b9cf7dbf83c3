// The model under which every value is independent, whose score a real model has to beat.
#pragma once

#include <lvzoo/models/batch.h>

namespace lvzoo {

// DataShape::frequency, or the mean of counts, or the mean and the scale of reals as [2, size]. For mixed columns,
// those of each group, flattened and end to end.
Tensor trivial_parameters(const DataShape& data);

// log p(x), [B], in float64.
Tensor trivial_log_prob(const DataShape& data, const Tensor& parameters, const Batch& batch);

}  // namespace lvzoo
