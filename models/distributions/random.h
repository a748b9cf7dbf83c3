// A seeded stream of noise. Streams are forked by name and index, so a step's noise depends on nothing that ran
// before it: evaluating more often, or resuming, never changes training.
#pragma once

#include <torch/torch.h>

#include <string_view>

namespace lvzoo {

using torch::Tensor;

class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}
  virtual ~Random() = default;

  Random fork(std::string_view purpose, uint64_t index = 0) const;

  uint64_t next();  // SplitMix64 (Steele, Lea and Flood 2014)
  double unit();    // in [0, 1)
  std::vector<int64_t> permutation(int64_t size);
  virtual Tensor uniform(torch::IntArrayRef shape, const torch::TensorOptions& options);  // in (0, 1)

  // Every latent draw passes through these three, so a test can replace chance with enumeration.
  // `logits` broadcasts to `shape`; a category is one-hot along the last axis.
  virtual Tensor bits(const Tensor& logits, torch::IntArrayRef shape);
  virtual Tensor category(const Tensor& logits, torch::IntArrayRef shape);
  virtual Tensor normal(torch::IntArrayRef shape, const torch::TensorOptions& options);

  // The logarithms of Gamma variables, differentiable in their shapes (Figurnov, Mohamed and Mnih 2018).
  Tensor log_gamma(const Tensor& shapes);

  // For each entry r of `rows`, an index drawn from softmax(logits[r] / temperature); the likeliest at temperature 0.
  Tensor index(const Tensor& logits, const Tensor& rows, double temperature = 1);

 private:
  uint64_t state_;
};

// -log(-log u), finite even at u = 0 and u = 1.
Tensor gumbel_noise(const Tensor& uniform);

// Poisson counts at these rates, in float64. Temperature 0 takes the likeliest, and any other is taken as 1.
Tensor poisson_counts(const Tensor& rates, double temperature, Random& random);

// Indicators [..., classes] of `index` [...].
Tensor indicators(const Tensor& index, int64_t classes, const torch::TensorOptions& options);

}  // namespace lvzoo
