// What the command line prints of answers, predictions and samples. docs/commands.md describes the keys.
#pragma once

#include <lvzoo/train/queries/answer.h>

namespace lvzoo {

Json answer_json(const Answer& answer, const LatentSpace& space);
Json prediction_json(const Prediction& prediction);
Json samples_json(const Samples& samples);

}  // namespace lvzoo
