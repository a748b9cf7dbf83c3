#pragma once

#include <lvzoo/models/batch.h>

namespace lvzoo {

// A value for each example, gathered batch by batch.
class PerExample {
 public:
  // An undefined tensor is passed over.
  void add(const Tensor& values) {
    if (values.defined()) batches_.push_back(values.to(torch::kCPU, torch::kDouble));
  }
  bool empty() const { return batches_.empty(); }
  Tensor all() const { return torch::cat(batches_); }
  double mean() const { return all().mean().item<double>(); }

 private:
  std::vector<Tensor> batches_;
};

// Of the mean; NaN for a single value.
inline double standard_error(const Tensor& values) {
  return values.numel() < 2 ? NAN : values.std().item<double>() / std::sqrt(values.numel());
}

}  // namespace lvzoo
