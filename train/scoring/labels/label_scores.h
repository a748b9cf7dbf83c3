#pragma once

#include <lvzoo/train/results/score.h>
#include <lvzoo/train/run/splits/encoded_dataset.h>
#include <lvzoo/train/scoring/labels/bracket_scores.h>
#include <lvzoo/train/scoring/labels/contingency_table.h>

namespace lvzoo {

// Holds inferred latents against a data set's labels: components against classes, states and preterminals against
// tags, and trees against brackets.
class LabelScores {
 public:
  // `names` are the labels that the first components or states stand for, if any do.
  LabelScores(const Dataset& data, LatentSpace latent, std::vector<std::string> names = {})
      : data_(data), latent_(std::move(latent)), names_(std::move(names)) {}

  // Whether the data has labels of the kind that this latent can be held against.
  bool apply() const;
  // `latents` is an Inferred::latent on the CPU.
  void add(const Rows& rows, const Tensor& latents);
  void add_to(Score& score) const;

 private:
  void add_pair(int64_t inferred, const Labels& labels, int64_t index);
  void add_path(int64_t row, const Tensor& path);
  void add_tree(int64_t row, const Tensor& spans);

  const Dataset& data_;
  LatentSpace latent_;
  std::vector<std::string> names_;
  ContingencyTable counts_;
  int64_t labelled_ = 0;
  int64_t named_rightly_ = 0;
  BracketF1 parsed_, right_branching_, left_branching_;
};

}  // namespace lvzoo
