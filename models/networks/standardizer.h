#pragma once

#include <lvzoo/models/batch.h>

namespace lvzoo {

// Between the data's units and those in which each column of the training data has mean 0 and variance 1. Parameters
// live in the second, so that seeding, learning rates and floors do not depend on units. It computes in float64.
class Standardizer : public torch::nn::Module {
 public:
  Standardizer(const Tensor& centre, const Tensor& scale);

  // batch.x in standard units, and 0 where it is missing or padding.
  Tensor forward(const Batch& batch) const;
  Tensor standardize(const Tensor& x) const { return (x - centre()) / scale(); }
  Tensor restore(const Tensor& standard) const { return centre() + scale() * standard; }
  Tensor centre() const { return centre_.to(torch::kDouble); }
  Tensor scale() const { return scale_.to(torch::kDouble); }
  // That of the module that it belongs to.
  torch::TensorOptions options() const { return scale_.options(); }

 private:
  Tensor centre_, scale_;
};

}  // namespace lvzoo
