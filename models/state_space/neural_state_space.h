#pragma once

#include <lvzoo/models/distributions/gaussian.h>
#include <lvzoo/models/model.h>
#include <lvzoo/models/networks/output_layer.h>
#include <lvzoo/models/networks/standardizer.h>

namespace lvzoo {

// What the deep state-space models share: a Gaussian z_t given the past, and then x_t from an OutputLayer. A model of
// this kind says only what its past is, and what follows from that. Its functions take any leading axes.
class NeuralStateSpace : public Model, public Sequential {
 public:
  NeuralStateSpace(const DataShape& data, int64_t dimensions, int64_t features);

  Terms log_prior(const Batch& batch, const Latents& z) const override { return {log_joint_terms(batch, z).back()}; }
  Tensor log_likelihood(const Batch& batch, const Latents& z) const override {
    return log_joint_terms(batch, z).front();
  }
  Terms log_joint_terms(const Batch& batch, const Latents& z) const override;
  Simulation simulate(int64_t count, Random& random, const SimulationSettings& settings) const override;
  std::optional<std::string> why_intractable() const override;
  double footprint(int64_t length) const override;
  std::unique_ptr<Unrolled> unrolled(const Batch& batch) const override;

  // One more step for each of the pasts [S, 1, ...], which it moves on. Returns z_t [S, 1, L] and x_t [S, D].
  std::pair<Tensor, Tensor> draw_step(Past& past, Random& random, double temperature) const;

 protected:
  virtual Past first_past(int64_t particles, int64_t examples) const = 0;
  virtual Gaussian transition(const Past& past) const = 0;
  // What the output layer reads.
  virtual Tensor features(const Past& past, const Tensor& z) const = 0;
  // What later steps keep of x in standard units, if anything.
  virtual Tensor embedded(const Tensor& x) const { return x; }
  virtual Past next_past(const Past& past, const Tensor& z, const Tensor& embedded_x) const = 0;
  // What `transition` and `features` read of the past at every step, [S, B, T, ...], given the whole of z and x.
  virtual Past every_past(const Tensor& z, const Tensor& embedded_x) const = 0;

  static Gaussian bounded_gaussian(const Tensor& mean, const Tensor& log_scale) {
    return {mean, log_scale.clamp(-7, 3)};
  }

 private:
  class Steps;

  Tensor read(const Batch& batch) const;

  std::shared_ptr<Standardizer> units_;
  std::shared_ptr<OutputLayer> output_;
};

// The spec of such a model, less its `make`, with the options --latent and --hidden.
ModelSpec neural_state_space_spec(const std::string& name, std::string summary, int64_t hidden,
                                  double rate_times_width);
ModelSpec deep_markov_spec();
ModelSpec vrnn_spec();

}  // namespace lvzoo
