#pragma once

#include <lvzoo/train/queries/answer.h>
#include <lvzoo/train/queries/answers.h>

namespace lvzoo {

// For each sequence in order, and each of `steps` ahead, p(z_T+step | x_1..T) and the observation that it expects. A
// sentence is taken as unfinished, and inputs keep their last values. With lags, steps after the first are means over
// simulated paths. Throws an InputError unless the model is a single Markov chain.
void predict_each(const Run& run, const EncodedDataset& examples, int64_t steps, Observer& observer,
                  const std::function<void(const Prediction&)>& emit);

}  // namespace lvzoo
