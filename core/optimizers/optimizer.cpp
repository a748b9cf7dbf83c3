#include <lvzoo/core/optimizers/optimizer.h>

namespace lvzoo {

Optimizer::Optimizer(const NamedTensors& tensors, const Settings& settings) : settings_(settings) {
  for (const auto& [name, tensor] : tensors) {
    if (!tensor.requires_grad()) continue;
    names_.push_back(name);
    parameters_.push_back(tensor);
    graph_ends_.push_back(torch::autograd::impl::gradient_edge(tensor));
    const Tensor average = settings.average > 0 ? tensor.detach().clone() : Tensor();
    states_.push_back({tensor.detach(), torch::zeros_like(tensor), torch::zeros_like(tensor), average});
  }
}

void Optimizer::ascend(std::span<const Tensor> gradients, double learning_rate) {
  if (gradients.empty()) return;
  const torch::NoGradGuard no_gradient;
  follow_parameters();
  const int64_t step = ++*steps_.data_ptr<int64_t>();
  kernels::AdamStep update{.learning_rate = learning_rate,
                           .weight_decay = settings_.weight_decay,
                           .gradient_scale = -1,
                           .average_weight = 1 / (1 + settings_.average * static_cast<double>(step - 1)),
                           .step = step};
  std::vector<Tensor> penalized;
  if (settings_.l1_penalty > 0) {
    std::ranges::transform(
        gradients, parameters_, std::back_inserter(penalized), [&](const Tensor& gradient, const Tensor& parameter) {
          return parameter.dim() < 2 ? gradient : gradient.sub(parameter.sign(), settings_.l1_penalty);
        });
    gradients = penalized;
  }
  Tensor shrink;  // stays on a GPU, where reading it would stall the step
  if (settings_.clip > 0) {
    std::vector<Tensor> squares;
    for (const Tensor& gradient : gradients) squares.push_back(gradient.flatten().dot(gradient.flatten()));
    shrink =
        (settings_.clip / std::accumulate(squares.begin() + 1, squares.end(), squares.front()).sqrt()).clamp_max(1);
    if (shrink.is_cpu()) update.gradient_scale *= std::exchange(shrink, Tensor()).item<double>();
  }
  std::vector<Tensor> clipped;
  if (shrink.defined()) {
    std::ranges::transform(gradients, std::back_inserter(clipped), [&](const Tensor& each) { return each * shrink; });
    gradients = clipped;
  }
  if (settings_.rule == UpdateRule::Adam) return kernels::adam_update_all(states_, gradients, update);
  for (size_t i = 0; i < states_.size(); ++i) {
    const kernels::AdamState& state = states_[i];
    state.parameter.mul_(1 - learning_rate * update.weight_decay)
        .sub_(gradients[i] * (learning_rate * update.gradient_scale));
    kernels::plain::update_average(state, update.average_weight);
  }
}

void Optimizer::follow_parameters() {
  for (size_t i = 0; i < states_.size(); ++i) {
    if (states_[i].parameter.const_data_ptr() != parameters_[i].const_data_ptr())
      states_[i].parameter = parameters_[i].detach();
  }
}

void Optimizer::swap_averages() {
  if (*steps_.data_ptr<int64_t>() == 0) return;
  follow_parameters();
  for (const kernels::AdamState& state : states_) {
    if (!state.average.defined()) continue;
    const Tensor held = state.parameter.clone();
    state.parameter.copy_(state.average);
    state.average.copy_(held);
  }
}

NamedTensors Optimizer::state() const {
  NamedTensors state{{"steps", steps_}};
  for (size_t i = 0; i < states_.size(); ++i) {
    state["first_moment." + names_[i]] = states_[i].first_moment;
    state["second_moment." + names_[i]] = states_[i].second_moment;
    if (states_[i].average.defined()) state["average." + names_[i]] = states_[i].average;
  }
  return state;
}

std::vector<Tensor> gradients_of(const Tensor& surrogate, const std::vector<Tensor>& parameters) {
  if (parameters.empty()) return {};
  std::vector<Tensor> gradients = kernels::gradients_of_mean(surrogate, parameters);
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (!gradients[i].defined()) gradients[i] = torch::zeros_like(parameters[i]);
  }
  return gradients;
}

}  // namespace lvzoo
