#pragma once

#include <lvzoo/train/queries/answer.h>
#include <lvzoo/train/queries/answers.h>

namespace lvzoo {

// For each sequence in order, p(z_T+1 | x_1..T) and the observation that it expects. A sentence is taken as unfinished.
// Throws an InputError unless the model is a single Markov chain.
void predict_each(const Run& run, const EncodedDataset& examples, Observer& observer,
                  const std::function<void(const Prediction&)>& emit);

}  // namespace lvzoo
