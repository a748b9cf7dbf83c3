#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/core/machine/memory.h>
#include <lvzoo/models/networks/layers.h>

#include <fmt/ranges.h>

namespace lvzoo {
namespace {

Tensor activated(const Tensor& x, Activation activation) {
  switch (activation) {
    case Activation::Tanh:
      return kernels::tanh(x);
    case Activation::Relu:
      return x.relu();
    case Activation::LeakyRelu:
      return torch::leaky_relu(x, 0.2);
  }
  throw std::logic_error("unknown activation");
}

}  // namespace

Tensor initial_weights(torch::IntArrayRef shape, double scale) {
  // The weights, their gradient, Adam's two moments, the average, the best so far, and a checkpoint of them.
  constexpr double kBytesPerWeight = 48;
  require_memory(std::accumulate(shape.begin(), shape.end(), kBytesPerWeight, std::multiplies<>()),
                 fmt::format("training a table of {} weights", fmt::join(shape, " x ")));
  return torch::randn(shape) * scale;
}

Tensor dropped(const Tensor& x, int64_t mask_width, double rate, Random& random) {
  if (rate == 0) return x;
  const Tensor logit = torch::full({1}, std::log((1 - rate) / rate), x.options());
  return x * random.bits(logit, {x.size(0), x.size(1), mask_width}).div_(1 - rate);
}

std::vector<Option> width_options() {
  return {Option::integer("embedding", 128, 1, "width of the embeddings"),
          Option::integer("hidden", 128, 1, "width of the hidden layers")};
}

Dense::Dense(int64_t inputs, int64_t outputs, double gain, const Tensor& initial_bias)
    : weight(register_parameter("weight", initial_weights({outputs, inputs}, gain / std::sqrt(inputs)))),
      bias(register_parameter("bias", initial_bias.defined() ? initial_bias.clone() : torch::zeros({outputs}))) {}

Tensor Dense::forward(const Tensor& x) const { return kernels::linear(x, weight, bias); }

std::vector<std::pair<std::string, Activation>> activation_choices(Activation first) {
  using enum Activation;
  std::vector<std::pair<std::string, Activation>> choices{{"tanh", Tanh}, {"relu", Relu}, {"leaky-relu", LeakyRelu}};
  std::ranges::stable_partition(choices, [&](const auto& choice) { return choice.second == first; });
  return choices;
}

HiddenLayers::HiddenLayers(int64_t inputs, const std::vector<int64_t>& sizes, Activation activation)
    : outputs_(inputs), activation_(activation) {
  for (const int64_t size : sizes) {
    layers_.push_back(register_module(std::to_string(layers_.size()), std::make_shared<Dense>(outputs_, size)));
    outputs_ = size;
  }
}

Tensor HiddenLayers::forward(Tensor x, const Tensor& shift) const {
  for (const auto& layer : layers_) {
    x = layer->forward(x);
    x = activated(shift.defined() && layer == layers_.front() ? x + shift : x, activation_);
  }
  return x;
}

ResidualMlp::ResidualMlp(int64_t embedding, int64_t hidden, int64_t outputs, const Tensor& initial_bias,
                         double output_gain)
    : input_(register_module("input", std::make_shared<Dense>(embedding, hidden))),
      inner_(register_module("inner", std::make_shared<Dense>(hidden, hidden))),
      outer_(register_module("outer", std::make_shared<Dense>(hidden, hidden))),
      output_(register_module("output", std::make_shared<Dense>(hidden, outputs, output_gain, initial_bias))) {}

Tensor ResidualMlp::features(const Tensor& embeddings) const {
  const Tensor hidden = input_->forward(embeddings);
  const Tensor mixed = hidden + outer_->forward(inner_->forward(hidden).relu());
  return torch::layer_norm(mixed, {mixed.size(-1)});
}

Lstm::Lstm(int64_t inputs, int64_t hidden)
    : input_weight_(register_parameter("input_weight", initial_weights({4 * hidden, inputs}, 1 / std::sqrt(inputs)))),
      hidden_weight_(
          register_parameter("hidden_weight", initial_weights({4 * hidden, hidden}, 0.5 / std::sqrt(hidden)))),
      bias_(register_parameter("bias", torch::zeros({4 * hidden}))) {}

Tensor Lstm::forward(const Tensor& inputs) const { return kernels::lstm(inputs, input_weight_, hidden_weight_, bias_); }

Lstm::State Lstm::start(int64_t count) const {
  const Tensor zeros = torch::zeros({count, hidden_weight_.size(1)}, bias_.options());
  return {zeros, zeros};
}

Lstm::State Lstm::step(const Tensor& input, const State& state) const {
  const auto gates =
      (torch::linear(input, input_weight_, bias_) + torch::linear(state.hidden, hidden_weight_)).chunk(4, -1);
  const Tensor cell = gates[1].sigmoid() * state.cell + gates[0].sigmoid() * gates[2].tanh();
  return {gates[3].sigmoid() * cell.tanh(), cell};
}

}  // namespace lvzoo
