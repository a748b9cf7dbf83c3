#pragma once

#include <lvzoo/train/config/recipe.h>

namespace lvzoo {

// The runs of one entry at one learning rate, in the order of their seeds.
struct Candidate {
  Recipe recipe;
  std::vector<Json> results;

  // The mean criterion on validation data, or on the training data if there is none. Infinite if every run failed.
  double validation_mean() const;
};

// For each entry, its best candidate on validation data; ranked by the same, and so never by the test split.
std::vector<Candidate> ranked(const std::vector<std::vector<Candidate>>& entries);

// The `summary` of results.json. Differences from the first row are paired by seed.
Json summarize(const std::vector<Candidate>& ranking);

}  // namespace lvzoo
