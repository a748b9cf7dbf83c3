// The small networks that models and guides are built from.
#pragma once

#include <lvzoo/core/options.h>
#include <lvzoo/models/distributions/random.h>

#include <torch/torch.h>

namespace lvzoo {

using torch::Tensor;

// Normal noise from LibTorch's global generator, which the registry seeds. Refuses a shape too large to train.
Tensor initial_weights(torch::IntArrayRef shape, double scale);

// Dropout of x, which has three axes. A `mask_width` of 1 drops whole vectors.
Tensor dropped(const Tensor& x, int64_t mask_width, double rate, Random& random);

// --embedding and --hidden.
std::vector<Option> width_options();

// weight [outputs, inputs] * x + bias. The weights start at a scale of gain / sqrt(inputs).
class Dense : public torch::nn::Module {
 public:
  Dense(int64_t inputs, int64_t outputs, double gain = 1, const Tensor& initial_bias = {});
  Tensor forward(const Tensor& x) const;

  Tensor weight;
  Tensor bias;
};

// The leaky rectifier has a slope of 0.2 below zero.
enum class Activation { Tanh, Relu, LeakyRelu };
// By their names as options, with `first` as the default.
std::vector<std::pair<std::string, Activation>> activation_choices(Activation first);

// Dense layers named 0, 1, ..., each followed by the activation. With no sizes it is the identity.
class HiddenLayers : public torch::nn::Module {
 public:
  HiddenLayers(int64_t inputs, const std::vector<int64_t>& sizes, Activation activation = Activation::Tanh);
  // `shift`, if defined, is added to the first layer before its activation.
  Tensor forward(Tensor x, const Tensor& shift = {}) const;
  int64_t outputs() const { return outputs_; }

 private:
  std::vector<std::shared_ptr<Dense>> layers_;
  int64_t outputs_;
  Activation activation_;
};

// Logits from embeddings e: h = input(e), and then output(layer_norm(h + outer(relu(inner(h))))). A plain MLP in
// this place trains a neural HMM poorly (Chiu and Rush 2020).
class ResidualMlp : public torch::nn::Module {
 public:
  ResidualMlp(int64_t embedding, int64_t hidden, int64_t outputs, const Tensor& initial_bias = {},
              double output_gain = 0.5);
  Tensor forward(const Tensor& embeddings) const { return output_->forward(features(embeddings)); }
  // What the output layer reads.
  Tensor features(const Tensor& embeddings) const;
  const Dense& output() const { return *output_; }

 private:
  std::shared_ptr<Dense> input_, inner_, outer_, output_;
};

// One LSTM layer (Hochreiter and Schmidhuber 1997), with gates in the order input, forget, cell, output.
class Lstm : public torch::nn::Module {
 public:
  Lstm(int64_t inputs, int64_t hidden);

  // States [T, B, hidden] for inputs [T, B, inputs], from a zero state.
  Tensor forward(const Tensor& inputs) const;

  struct State {
    Tensor hidden, cell;
  };
  State start(int64_t count) const;
  State step(const Tensor& input, const State& state) const;

 private:
  Tensor input_weight_, hidden_weight_, bias_;
};

}  // namespace lvzoo
