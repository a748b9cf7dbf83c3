#pragma once

#include <torch/torch.h>

namespace lvzoo {

// A run's modules are in evaluation mode, except while one of these lives. `module` may be null.
class TrainingMode {
 public:
  explicit TrainingMode(torch::nn::Module* module) : module_(module) {
    if (module_ != nullptr) module_->train();
  }
  TrainingMode(const TrainingMode&) = delete;
  TrainingMode& operator=(const TrainingMode&) = delete;
  ~TrainingMode() {
    if (module_ != nullptr) module_->eval();
  }

 private:
  torch::nn::Module* module_;
};

}  // namespace lvzoo
