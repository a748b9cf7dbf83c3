#pragma once

#include <lvzoo/models/structures/tree.h>

namespace lvzoo {

// p(tree) = exp(score(tree)) / Z for the scores of a Tree, with values z [samples, B, 2 T - 1, 3]. The inside algorithm
// runs once, on construction.
class TreeDistribution : public Distribution {
 public:
  explicit TreeDistribution(const Tree& scores);

  // Exact draws from the top down (Johnson, Griffiths and Goldwater 2007): the root, and then for each branch its split
  // with its left symbol, and its right symbol. Throws an InputError for a sampler whose values carry a gradient.
  Draw draw(int64_t samples, Sampler& sampler) const override;
  Terms log_prob(const Latents& z) const override;

  NamedTensors parameter_tensors() const override;  // "root", "binary", "leaves", and any "phrases"
  // The units are the symbols, and the values their shares of the words.
  std::optional<Moments> exact_moments() const override;
  Tensor exact_entropy() const override { return entropy(expected_rules()); }

  // E[leaves + kl_weight (the rest of the score - log p(tree))] for the scores of `joint`, [B]. Differentiable in both.
  Tensor lower_bound(const Tree& joint, double kl_weight = 1) const;

 private:
  std::vector<Tensor> expected_rules() const;
  Tensor entropy(const std::vector<Tensor>& expected) const;

  Tree scores_;
  Tree::Inside inside_;
};

}  // namespace lvzoo
