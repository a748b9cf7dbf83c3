// The deep Markov model (Krishnan, Shalit and Sontag 2017). With z_0 = 0, an MLP of z_t-1 gives a gate g, a candidate c
// and a scale s:
//
//   z_t ~ N((1 - g) z_t-1 + g c, s^2),   x_t ~ OutputLayer(MLP(z_t))
#include <lvzoo/models/state_space/neural_state_space.h>

namespace lvzoo {
namespace {

class DeepMarkov : public NeuralStateSpace {
 public:
  DeepMarkov(const DataShape& data, int64_t dimensions, int64_t hidden)
      : NeuralStateSpace(data, dimensions, hidden),
        recalled_(register_module("recalled", std::make_shared<Dense>(dimensions, hidden))),
        transition_(register_module("transition", std::make_shared<Dense>(hidden, 3 * dimensions, 0.3))),
        hidden_(register_module(
            "hidden", std::make_shared<HiddenLayers>(dimensions, std::vector{hidden, hidden}, Activation::LeakyRelu))) {
  }

 private:
  Past first_past(int64_t particles, int64_t examples) const override {
    return {torch::zeros({particles, examples, latent().units()}, recalled_->bias.options())};
  }

  Gaussian transition(const Past& past) const override {
    const auto parts = transition_->forward(recalled_->forward(past.front()).tanh()).chunk(3, -1);
    return bounded_gaussian(past.front().lerp(parts[1], parts[0].sigmoid()), parts[2]);
  }

  Tensor features(const Past& /*past*/, const Tensor& z) const override { return hidden_->forward(z); }
  Past next_past(const Past& /*past*/, const Tensor& z, const Tensor& /*embedded_x*/) const override { return {z}; }
  Past every_past(const Tensor& z, const Tensor& /*embedded_x*/) const override {
    return {torch::constant_pad_nd(z.slice(2, 0, -1), {0, 0, 1, 0})};
  }

  std::shared_ptr<Dense> recalled_, transition_;
  std::shared_ptr<HiddenLayers> hidden_;
};

}  // namespace

ModelSpec deep_markov_spec() {
  ModelSpec spec = neural_state_space_spec(
      "deep-markov", "Markov chain of Gaussian states with neural steps, over sequences of bits, reals or counts",
      /*hidden=*/128, /*rate_times_width=*/0.2);
  spec.defaults = [shared = spec.defaults](const Options& options) {
    return shared(options).with({{"guide-lr", "0.005"}});
  };
  spec.make = [](const DataShape& data, const Options& options) {
    return std::make_shared<DeepMarkov>(data, options.integer("latent"), options.integer("hidden"));
  };
  return spec;
}

}  // namespace lvzoo
