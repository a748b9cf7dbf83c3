// How a mixture's components or an HMM's states produce what is observed: K distributions p(value | k), over the
// vector of one example or over the value at one position of a sequence. Each is written once, for both models.
#pragma once

#include <lvzoo/models/batch.h>
#include <lvzoo/models/distributions/random.h>
#include <lvzoo/models/support/options.h>

namespace lvzoo {

class Emission : public torch::nn::Module {
 public:
  // [K, ...], as a differentiable function of the module's parameters.
  virtual Tensor natural_parameters() const = 0;
  // log p(value | k) under these natural parameters: [B, K] for vectors, and [B, T, K] for sequences.
  virtual Tensor log_prob(const Batch& batch, const Tensor& natural) const = 0;
  // A value for each entry of `classes`: vectors [n, D] from [n], or tokens of the same shape as `classes`.
  // Temperature 0 takes the likeliest.
  virtual Tensor sample(const Tensor& classes, Random& random, double temperature) const = 0;

  // log_prob summed over each sequence's positions, [B, K]. Override it only to be faster.
  virtual Tensor total_log_prob(const Batch& batch, const Tensor& natural) const;
  // For reports: the chance of each bit or word, [K, data size], or undefined.
  virtual Tensor probabilities() const { return {}; }

  // There are two ways to a closed-form EM. With neither, `em` takes gradient steps.
  //
  // A probability table returns its only parameter, whose log-softmax over the last axis is natural_parameters().
  // It then gets smoothing and `vb` too.
  virtual Tensor table_logits() const { return {}; }
  // Any other exponential family makes log_prob linear in the natural parameters, with the log-normalizer among
  // them. The gradient of log p(x) in them is then the expected sufficient statistics, in the same shape, and
  // `maximize` sets the parameters from those. It is called without gradient.
  virtual bool can_maximize() const { return false; }
  virtual void maximize(const Tensor& /*statistics*/) {}

  bool is_table() const { return table_logits().defined(); }
};

// How the registry knows an emission.
struct EmissionSpec {
  std::string name;  // the value of --emission
  ValueKind values;
  std::function<std::shared_ptr<Emission>(const DataShape& data, int64_t classes)> make;
};

// --emission, for the options of a model that has a ModelSpec::make_with_emission.
Option emission_option();

// Makes an emission a part of `model`. A table is stored as the tensor "emission", and any other as a module of that
// name.
std::shared_ptr<Emission> register_emission(torch::nn::Module& model, std::shared_ptr<Emission> emission);

}  // namespace lvzoo
