// What `infer`, `predict` and `sample` give.
#pragma once

#include <lvzoo/models/distributions/latent_space.h>
#include <lvzoo/train/data/vocabulary.h>
#include <lvzoo/train/results/fit.h>
#include <lvzoo/train/results/score.h>

namespace lvzoo {

struct Question {
  bool log_prob = true;
  bool latent = true;
  bool marginals = true;
};

// Where an example stands in its input.
struct Origin {
  int64_t row = 0, line = 0;
  std::optional<std::string> sequence;  // under --sequence-column
  // Under --id-column: that of the example, or else that of each of its steps.
  std::optional<std::string> id;
  std::vector<std::string> ids;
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

  // `described` adds these.
  Origin origin;
  std::vector<std::string> labels;  // of its component, or of each state, if the run was supervised
  std::optional<std::vector<std::string>> words;
};

struct Answers {
  LatentSpace latent;
  std::vector<Answer> each;  // in the order of the input
};

// What follows a sequence. Its tensors are float64, and undefined for an impossible sequence.
struct Prediction {
  Origin origin;
  int64_t step = 1;
  Tensor state;  // p(z_T+step | x_1..T), or the mean of a continuous state
  std::optional<std::string> label;
  // The observation that it expects: the mean of numbers, or the chance of each word, or of each level of each column.
  Tensor mean, variance;  // NaN for a column of classes
  Named<double> words;
  Named<Named<double>> levels;
};

struct Samples {
  Modality modality;
  std::vector<std::string> sentences;  // for text
  Tensor values;      // for the rest: [count, ...] on the CPU, in float64 for reals and as integers otherwise
  Tensor classes;     // the component or state that drew each vector of `values`, if there is one
  Names names;        // of typed columns and their levels
  int64_t width = 0;  // of a row of pixels, for bits
};

}  // namespace lvzoo
