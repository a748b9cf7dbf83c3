// `predict`, for the models whose state is continuous. It is exact for a linear one, and otherwise comes from
// particles.
#pragma once

#include <lvzoo/train/queries/answers.h>

namespace lvzoo {

bool can_forecast_trajectories(const Model& model);
void forecast_trajectories(const Run& run, const EncodedDataset& examples, int64_t steps, Observer& observer,
                           const std::function<void(const Prediction&)>& emit);

}  // namespace lvzoo
