#pragma once

#include <lvzoo/models/mixtures/mixture_model.h>
#include <lvzoo/models/networks/word_decoder.h>

namespace lvzoo {

// A mixture of LSTM language models (Kim, Wiseman and Rush 2018). Each component has a recurrent net of its own, or
// all share one that reads a component embedding beside each word. One component is a plain language model.
class RnnlmMixture : public MixtureModel {
 public:
  RnnlmMixture(const DataShape& data, int64_t components, int64_t embedding, int64_t hidden, bool shared_net = false);
  static ModelSpec spec();

  // Runs a component only on the sentences that some sample gives to it, unless z needs a gradient.
  Tensor log_likelihood(const Batch& batch, const Latents& z) const override;
  double footprint(int64_t length) const override;

 private:
  Batch emit(const Tensor& components, Random& random, const SimulationSettings& settings) const override;
  Tensor component_log_prob(const Batch& batch, int64_t component) const;

  std::shared_ptr<WordDecoder> decoder_;
  Tensor component_embedding_;  // [K, E] with a shared net
};

}  // namespace lvzoo
