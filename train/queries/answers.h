// What a run says of each example: its log-probability and its latent.
#pragma once

#include <lvzoo/train/queries/answer.h>
#include <lvzoo/train/results/score.h>
#include <lvzoo/train/run/observer.h>
#include <lvzoo/train/run/run.h>
#include <lvzoo/train/run/splits/encoded_dataset.h>

namespace lvzoo {

// "marginals", "posterior" or "scale".
const char* name_of_marginals(const LatentSpace& space);

Origin origin_of(const Dataset& data, int64_t example);
// For each word or step: its state, or the states of several chains, or its preterminal.
std::vector<std::string> induced_tags(const Run& run, const Answer& answer, int64_t words);
Answer described(const Run& run, const Dataset& data, Answer answer);

// In the order of the examples, of which only a bounded stretch is held at once.
void answer_each(const Run& run, const EncodedDataset& examples, const Question& question, Observer& observer,
                 const std::function<void(const Answer&)>& emit);

}  // namespace lvzoo
