// The variational recurrent network (Chung et al. 2015). An LSTM has read embeddings of x and z up to step t - 1, and
// its state h_t conditions both:
//
//   z_t ~ N(MLP(h_t)),   x_t ~ OutputLayer(MLP(h_t, embedding of z_t))
#include <lvzoo/models/state_space/neural_state_space.h>

namespace lvzoo {
namespace {

// Plain rectifiers die while z is still only noise.
Tensor rectified(const Tensor& x) { return torch::leaky_relu(x, 0.2); }

class Vrnn : public NeuralStateSpace {
 public:
  Vrnn(const DataShape& data, int64_t dimensions, int64_t hidden)
      : NeuralStateSpace(data, dimensions, hidden),
        of_values_(register_module("of_values", std::make_shared<Dense>(data.size, hidden))),
        of_latent_(register_module("of_latent", std::make_shared<Dense>(dimensions, hidden))),
        recalled_(register_module("recalled", std::make_shared<Dense>(hidden, hidden))),
        transition_(register_module("transition", std::make_shared<Dense>(hidden, 2 * dimensions, 0.3))),
        hidden_(register_module("hidden", std::make_shared<Dense>(2 * hidden, hidden))),
        lstm_(register_module("lstm", std::make_shared<Lstm>(2 * hidden, hidden))) {}

 private:
  Past first_past(int64_t particles, int64_t examples) const override {
    const Tensor zeros = torch::zeros({particles, examples, hidden_->bias.size(0)}, hidden_->bias.options());
    return {zeros, zeros};
  }

  Gaussian transition(const Past& past) const override {
    const auto parts = transition_->forward(rectified(recalled_->forward(past.front()))).chunk(2, -1);
    return bounded_gaussian(parts[0], parts[1]);
  }

  Tensor features(const Past& past, const Tensor& z) const override {
    return rectified(hidden_->forward(beside_latent(past.front(), z)));
  }
  Tensor embedded(const Tensor& x) const override { return rectified(of_values_->forward(x)); }

  Past next_past(const Past& past, const Tensor& z, const Tensor& embedded_x) const override {
    const auto [state, cell] = lstm_->step(beside_latent(embedded_x, z), {past[0], past[1]});
    return {state, cell};
  }

  Past every_past(const Tensor& z, const Tensor& embedded_x) const override {
    const Tensor states = lstm_->forward(beside_latent(embedded_x, z).flatten(0, 1).transpose(0, 1).contiguous());
    return {torch::constant_pad_nd(states.transpose(0, 1).slice(1, 0, -1), {0, 0, 1, 0})
                .unflatten(0, {z.size(0), z.size(1)})};
  }

  Tensor beside_latent(const Tensor& other, const Tensor& z) const {
    const Tensor own = rectified(of_latent_->forward(z));
    return torch::cat({other.expand_as(own), own}, -1);
  }

  std::shared_ptr<Dense> of_values_, of_latent_, recalled_, transition_, hidden_;
  std::shared_ptr<Lstm> lstm_;
};

}  // namespace

ModelSpec vrnn_spec() {
  ModelSpec spec = neural_state_space_spec(
      "vrnn", "LSTM with a Gaussian latent at each step, over sequences of bits, reals or counts", /*hidden=*/32,
      /*rate_times_width=*/0.32);
  spec.options.push_back(
      Option::share("dropout", 0.2, "share of the earlier values that are hidden from the LSTM in training"));
  spec.make = [](const DataShape& data, const Options& options) {
    return std::make_shared<Vrnn>(data, options.integer("latent"), options.integer("hidden"));
  };
  return spec;
}

}  // namespace lvzoo
