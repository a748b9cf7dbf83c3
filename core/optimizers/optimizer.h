#pragma once

#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/core/types.h>

namespace lvzoo {

enum class UpdateRule { Adam, Sgd };

// Adam (Kingma and Ba 2015) or SGD for one group of parameters, with decoupled weight decay, clipping, and a running
// average in which step t has the weight 1 / (1 + average * (t - 1)). That average spans a fixed share of the run
// so far, so it needs no knowledge of when the run will end. An L1 penalty takes l1_penalty * |w| from the objective
// for each entry w of a matrix, and leaves the biases alone.
class Optimizer {
 public:
  struct Settings {
    UpdateRule rule = UpdateRule::Adam;
    double weight_decay = 0;
    double clip = 0;
    double average = 0;
    double l1_penalty = 0;
  };
  // Takes those of `tensors` that need a gradient.
  Optimizer(const NamedTensors& tensors, const Settings& settings);

  const std::vector<Tensor>& parameters() const { return parameters_; }
  // Moves up `gradients`, which are in the order of parameters().
  void ascend(std::span<const Tensor> gradients, double learning_rate);
  // Exchanges the parameters with their averages; a second call puts them back.
  void swap_averages();
  // Everything that a checkpoint must hold, sharing memory with the optimizer.
  NamedTensors state() const;

 private:
  // A module may give a parameter other memory, as an LSTM does to flatten its weights.
  void follow_parameters();
  Settings settings_;
  std::vector<std::string> names_;
  std::vector<Tensor> parameters_;
  std::vector<torch::autograd::Edge> graph_ends_;  // held, or autograd would make them anew at each step
  std::vector<kernels::AdamState> states_;
  Tensor steps_ = torch::zeros({1}, torch::kLong);
};

// The gradient of the mean of `surrogate`, with zeros for the parameters that it does not involve.
std::vector<Tensor> gradients_of(const Tensor& surrogate, const std::vector<Tensor>& parameters);

}  // namespace lvzoo
