#pragma once

#include <lvzoo/models/distributions/distribution.h>

namespace lvzoo {

// The Gumbel-softmax relaxation of a category, kept in log space, where low temperatures do not underflow
// (ExpConcrete; Maddison, Mnih and Teh 2017). For logits a [..., K], Gumbel noise g and temperature t:
//   y = log softmax((a + g) / t)
//   log p(y) = log (K - 1)! + (K - 1) log t + sum_k log softmax(a - t y)_k
class Concrete {
 public:
  Concrete(Tensor logits, double temperature);

  Tensor log_sample(const Tensor& uniform) const;
  Tensor log_density(const Tensor& log_value) const;

 private:
  Tensor logits_;
  double temperature_;
};

}  // namespace lvzoo
