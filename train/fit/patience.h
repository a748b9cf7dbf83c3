// When a run has stopped improving. With no validation data, patience watches the training objective.
#pragma once

#include <lvzoo/train/config/settings.h>
#include <lvzoo/train/results/training.h>

namespace lvzoo {

// What `record` must gain to count. `earlier` is the curve before it, and `size` is that of its score in no units.
double least_gain(const TrainingSettings& settings, const Curve& earlier, const EpochRecord& record, double size);

bool patience_is_out(const TrainingSettings& settings, const Progress& progress, bool has_validation_data);

}  // namespace lvzoo
