// What a run says of each example: its log-probability and its latent.
#pragma once

#include <lvzoo/train/results/score.h>
#include <lvzoo/train/run/encoded_dataset.h>
#include <lvzoo/train/run/observer.h>
#include <lvzoo/train/run/run.h>

namespace lvzoo {

struct Question {
  bool log_prob = true;
  bool latent = true;
  bool marginals = true;
};

// Its tensors are on the CPU, without the batch axis and without padding. They are undefined where they were not asked
// for, and for an impossible example.
struct Answer {
  int64_t example = 0;
  double log_prob = NAN;
  std::optional<NllKind> log_prob_kind;
  Tensor latent, marginals;  // as in Inferred, except that a single chain has no axis for the chains
  Tensor tree;               // the spans of a grammar's likeliest tree
  Tensor minimum_risk_tree;
};

// "marginals", "posterior" or "scale".
const char* name_of_marginals(const LatentSpace& space);

// In the order of the examples, of which only a bounded stretch is held at once.
void answer_each(const Run& run, const EncodedDataset& examples, const Question& question, Observer& observer,
                 const std::function<void(const Answer&)>& emit);

}  // namespace lvzoo
