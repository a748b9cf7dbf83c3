#include <lvzoo/core/embedded.h>
#include <lvzoo/models/state_space/neural_state_space.h>

#include <fmt/format.h>

namespace lvzoo {

class NeuralStateSpace::Steps : public Unrolled {
 public:
  Steps(const NeuralStateSpace& model, const Batch& batch)
      : model_(model), values_(batch.x.transpose(0, 1).contiguous()), embedded_(model.read(batch).unbind(1)) {}

  Past start(int64_t particles) const override { return model_.first_past(particles, values_.size(1)); }

  std::shared_ptr<Distribution> step(int64_t /*t*/, const Past& past) const override {
    return std::make_shared<Gaussian>(model_.transition(past));
  }

  Tensor weigh(int64_t t, const Past& past, const Tensor& z) const override {
    return model_.output_->log_prob(model_.features(past, z), Batch::vectors(values_[t]));
  }

  Past remember(int64_t t, const Past& past, const Tensor& z) const override {
    return model_.next_past(past, z, embedded_[t]);
  }

 private:
  const NeuralStateSpace& model_;
  Tensor values_;  // [T, B, D]
  std::vector<Tensor> embedded_;
};

NeuralStateSpace::NeuralStateSpace(const DataShape& data, int64_t dimensions, int64_t features)
    : Model(data, {LatentKind::Trajectory, {dimensions}}),
      units_(register_module(
          "units", data.mean.defined()
                       ? std::make_shared<Standardizer>(data.mean, data.scale)
                       : std::make_shared<Standardizer>(data.centre_of_bits(data.frequency), data.scale_of_bits()))),
      output_(register_module("output", output_layer(features, data))) {}

// The guide and the model both read a batch, and its seed makes them drop the same values.
Tensor NeuralStateSpace::read(const Batch& batch) const {
  Random noise(batch.dropout.seed);
  const Tensor x = units_->standardize(batch.x).to(tensor_options());
  return embedded(dropped(x, x.size(2), batch.dropout.units, noise));
}

Terms NeuralStateSpace::log_joint_terms(const Batch& batch, const Latents& z) const {
  const Past past = every_past(z.front(), read(batch));
  const Tensor emitted =
      output_->log_prob(features(past, z.front()).flatten(1, 2), Batch::vectors(batch.x.flatten(0, 1)));
  return {emitted.unflatten(1, batch.mask.sizes()).where(batch.mask, 0).sum(2),
          transition(past).log_prob(z).front().where(batch.mask, 0).sum(2)};
}

std::pair<Tensor, Tensor> NeuralStateSpace::draw_step(Past& past, Random& random, double temperature) const {
  const torch::NoGradGuard no_gradient;
  const Tensor z = transition(past).sample(1, random).z.front().squeeze(0);
  const Tensor x = output_->sample(features(past, z).squeeze(1), random, temperature).x;
  past = next_past(past, z, read(Batch::vectors(x.unsqueeze(1))));
  return {z, x};
}

Simulation NeuralStateSpace::simulate(int64_t count, Random& random, const SimulationSettings& settings) const {
  Past past = first_past(count, 1);
  std::vector<Tensor> z(settings.max_length), x(settings.max_length);
  for (size_t t = 0; t < z.size(); ++t) std::tie(z[t], x[t]) = draw_step(past, random, settings.temperature);
  return {drawn_sequences(torch::stack(x, 1), data()), {torch::cat(z, 1).unsqueeze(0)}};
}

std::optional<std::string> NeuralStateSpace::why_intractable() const {
  return "the integral over a trajectory with nonlinear steps has no closed form";
}

double NeuralStateSpace::footprint(int64_t length) const {
  return 16.0 * static_cast<double>(length * (data().size + 8 * (latent().units() + output_->weight.size(1))));
}

std::unique_ptr<Unrolled> NeuralStateSpace::unrolled(const Batch& batch) const {
  return std::make_unique<Steps>(*this, batch);
}

ModelSpec neural_state_space_spec(const std::string& name, std::string summary, int64_t hidden,
                                  double rate_times_width) {
  std::string file = name;
  std::ranges::replace(file, '-', '_');
  return {.name = name,
          .summary = std::move(summary),
          .modalities = {sequences_of(ValueKind::Bit), sequences_of(ValueKind::Real), sequences_of(ValueKind::Count)},
          .options = {Option::integer("latent", 32, 1, "dimensions of the latent"),
                      Option::integer("hidden", hidden, 1, "width of the hidden layers"), output_option()},
          .defaults = [rate_times_width](const Options& options) -> Options {
            // Adam moves every weight by about the rate, so a wider transition needs a lower one, or its steps turn
            // chaotic.
            const double rate = std::min(0.01, rate_times_width / options.real("hidden"));
            return {{"lr", fmt::format("{:.2g}", rate)},
                    {"batch-size", "16"},
                    {"clip", "100"},
                    {"weight-decay", "0.1"},
                    {"window", "50"}};
          },
          .script = std::string(embedded_file("models/state_space/" + file + ".torchscript"))};
}

}  // namespace lvzoo
