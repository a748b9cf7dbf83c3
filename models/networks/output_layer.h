// The last layer of a decoder, with the distribution of a vector given its outputs a:
//
// bits    Bernoulli(sigmoid(a))
// reals   Normal(a, exp(2 log_scale) + 1e-4) in standard units, with one learned scale for each column
// counts  Poisson(exp(a))
// classes softmax(a) for each column
#pragma once

#include <lvzoo/models/distributions/random.h>
#include <lvzoo/models/networks/layers.h>
#include <lvzoo/models/networks/standardizer.h>

namespace lvzoo {

class OutputLayer : public Dense {
 public:
  using Dense::Dense;

  // log p(x | features), [S, B], for features [S, B or 1, inputs].
  virtual Tensor log_prob(const Tensor& features, const Batch& batch) const = 0;
  // One example for each row of features [n, inputs]. Temperature 0 takes the likeliest.
  virtual Batch sample(const Tensor& features, Random& random, double temperature) const = 0;
  // The outputs in units in which every distribution's Fisher information is 1. By default, as they are.
  virtual Tensor fisher_coordinates(const Tensor& features) const { return forward(features); }
};

// The one that suits the data, starting near the trivial model.
std::shared_ptr<OutputLayer> output_layer(int64_t inputs, const DataShape& data);

// --emission for a model that ends in one, and the data that such a model reads.
Option output_option();
inline std::vector<Modality> output_modalities() {
  return {Modality::Bits, Modality::Reals, Modality::Counts, Modality::Classes, {ValueKind::Mixed}};
}

// For a VAE that trains until it stops improving: a slow start of the KL term keeps more latents in use, and weight
// decay delays overfitting. A short budget gains from neither.
Options long_run_defaults(const Options& options);

}  // namespace lvzoo
