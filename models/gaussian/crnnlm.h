#pragma once

#include <lvzoo/models/gaussian/gaussian_model.h>
#include <lvzoo/models/networks/word_decoder.h>

namespace lvzoo {

// The sentence VAE (Bowman et al. 2016): an LSTM language model that reads [previous word; z] at each step.
class Crnnlm : public GaussianModel {
 public:
  Crnnlm(const DataShape& data, int64_t dimensions, int64_t embedding, int64_t hidden, bool learned_prior = false);
  static ModelSpec spec();

  Tensor log_likelihood(const Batch& batch, const Latents& z) const override {
    return decoder_->log_prob(batch, z.front());
  }
  Batch decode(const Tensor& z, Random& random, const SimulationSettings& settings) const override;
  // Quadrature runs the LSTM once for every sentence at each of thousands of points.
  bool exact_is_affordable() const override { return latent().units() == 1; }
  int64_t shared_nodes_at_once(const Batch& batch) const override;
  double footprint(int64_t length) const override { return decoder_->footprint(length); }

 private:
  std::shared_ptr<WordDecoder> decoder_;
};

}  // namespace lvzoo
