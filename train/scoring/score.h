#pragma once

#include <lvzoo/train/results/score.h>
#include <lvzoo/train/run/observer.h>
#include <lvzoo/train/run/run.h>
#include <lvzoo/train/run/splits/encoded_dataset.h>

namespace lvzoo {

// Every measure that applies, under the run's scoring options. Throws Divergence if the likelihood is NaN.
Score score(const Run& run, const EncodedDataset& examples, Observer& observer);

struct Validation {
  int64_t training_examples;
  // The kind of the run's last validation score, if it has one. Only sampling ever gives way to another, annealing.
  std::optional<NllKind> earlier;
  bool checked = true;  // whether an importance estimate is checked, and annealed if it fails
};

struct ValidationScore {
  Score score;
  std::optional<double> importance_nll;  // before annealing, if the score was annealed
};

// The likelihood alone, quickly, with the same noise at every call so that epochs compare closely.
ValidationScore validation_score(const Run& run, const EncodedDataset& examples, const Validation& validation);

// The run's criterion, with more care than a validation, and the same effort for every run of a model.
double tuning_score(const Run& run, const EncodedDataset& examples, bool may_anneal);

// The share of the labels that `examples` clamp which the model finds without them.
double label_accuracy(const Run& run, const EncodedDataset& examples);

// Bounds on the nll of `count` examples simulated from the model: bidirectional Monte Carlo.
NllBracket bracket(const Run& run, int64_t count);

}  // namespace lvzoo
