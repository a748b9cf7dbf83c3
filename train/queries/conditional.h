// `predict`, for a model of vectors that has inputs: what it expects of each row, from --eval-samples draws at that
// row's inputs.
#pragma once

#include <lvzoo/train/queries/answers.h>

namespace lvzoo {

bool predicts_from_inputs(const Run& run);
void predict_from_inputs(const Run& run, const EncodedDataset& examples, Observer& observer,
                         const std::function<void(const Prediction&)>& emit);

}  // namespace lvzoo
