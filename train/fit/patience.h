// When a run has stopped improving. With no validation data, patience watches the training objective.
#pragma once

#include <lvzoo/train/config/settings.h>
#include <lvzoo/train/results/training.h>

namespace lvzoo {

// The gain that a score of this size, in no units, must make at this epoch to count.
double least_gain(const TrainingSettings& settings, int64_t epoch, double size);

bool patience_is_out(const TrainingSettings& settings, const Progress& progress, bool has_validation_data);

}  // namespace lvzoo
