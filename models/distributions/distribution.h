// The contracts of distributions over latent variables.
//
// Latents are one tensor per layer, shaped [samples, batch, ...]; a batch axis of 1 is shared by every example.
// Discrete values are float indicators, so hard samples, relaxed samples and means have one type.
#pragma once

#include <lvzoo/core/types.h>
#include <lvzoo/models/distributions/random.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace lvzoo {

using Latents = std::vector<Tensor>;
using Terms = std::vector<Tensor>;  // log-probabilities by layer, each [samples, batch]

Tensor total(const Terms& terms);

// All the layers of a latent side by side, [S, B, units].
inline Tensor as_units(const Latents& z) { return torch::cat(z, 2).flatten(2); }

// Turns each site's parameters into a value, and so decides where gradients flow. This one draws hard values with
// no gradient; strategies derive others.
class Sampler {
 public:
  explicit Sampler(Random& random) : random_(random) {}
  virtual ~Sampler() = default;

  virtual Tensor bits(const Tensor& logits, torch::IntArrayRef shape) { return random_.bits(logits, shape); }
  virtual Tensor category(const Tensor& logits, torch::IntArrayRef shape) { return random_.category(logits, shape); }
  virtual Tensor noise(torch::IntArrayRef shape, const torch::TensorOptions& options) {
    return random_.normal(shape, options);
  }
  // The logarithms of Gamma variables with these shapes.
  Tensor log_gamma(const Tensor& shapes) { return random_.log_gamma(pathwise() ? shapes : shapes.detach()); }
  // Whether a continuous value stays a differentiable function of its noise.
  virtual bool pathwise() const { return false; }

  // The stream, if nothing overrides how it draws, and otherwise null. A distribution may then draw its sites at once.
  Random* plain_stream() const;

 protected:
  Random& random() const { return random_; }

 private:
  Random& random_;
};

class PathwiseSampler : public Sampler {
 public:
  using Sampler::Sampler;
  bool pathwise() const override { return true; }
};

// Takes the likeliest value at each site in turn.
class GreedySampler : public Sampler {
 public:
  using Sampler::Sampler;
  Tensor bits(const Tensor& logits, torch::IntArrayRef shape) override;
  Tensor category(const Tensor& logits, torch::IntArrayRef shape) override;
  Tensor noise(torch::IntArrayRef shape, const torch::TensorOptions& options) override;
};

struct Draw {
  Latents z;
  Terms log_prob;
};

// Means and variances [B, units] of a latent, with its layers side by side. For chains, the units are the states and
// the values their shares of the sentence. A trajectory has them at each step, [B, T, units].
struct Moments {
  Tensor mean;
  Tensor variance;
  int64_t samples = 0;  // behind the estimate; 0 if exact

  static Moments of_indicators(const Tensor& mean) { return {mean, mean * (1 - mean)}; }
};

// One distribution per example of a batch.
class Distribution {
 public:
  virtual ~Distribution() = default;
  virtual Draw draw(int64_t samples, Sampler& sampler) const = 0;
  virtual Terms log_prob(const Latents& z) const = 0;

  // Hard values with no gradient.
  Draw sample(int64_t samples, Random& random) const;

  // What the distribution knows in closed form. Each is empty or undefined by default, and callers then sample.
  virtual NamedTensors parameter_tensors() const { return {}; }  // such as "logits", or "mean" and "log_scale"
  virtual Tensor exact_mean() const { return {}; }  // of a latent with one layer, shaped as one sample of it
  virtual std::optional<Moments> exact_moments() const { return std::nullopt; }
  virtual Tensor exact_entropy() const { return {}; }  // [B]
  // KL(this || other) as [B, independent parts], such as the dimensions of a diagonal Gaussian.
  virtual Tensor exact_kl(const Distribution& /*other*/) const { return {}; }

  // Of a Gaussian: its normalized product with exp(-precision (z - centre)^2 / 2) in each dimension. If it is `held`,
  // no gradient reaches its own parameters.
  virtual std::shared_ptr<Distribution> tilted(const Tensor& centre, const Tensor& log_precision, bool held) const;
};

// A distribution given by log-potentials and normalized exactly: p(z) = exp(score(z)) / Z. A model's exact posterior
// is one of these, with log Z = log p(x).
class Structure {
 public:
  virtual ~Structure() = default;
  virtual Tensor log_partition() const = 0;  // [B]; -inf where no configuration is possible
  // Tensors in which the score is linear, and the batch's expected counts of their entries: the gradient of log Z.
  virtual std::vector<Tensor> potentials() const = 0;
  virtual std::vector<Tensor> counts() const = 0;
  virtual Tensor marginals() const = 0;  // no gradient; each structure gives the shape
  virtual Tensor best() const = 0;
  virtual std::optional<Moments> exact_moments() const { return std::nullopt; }
};

// The gradient of the summed `log_partition` with respect to its arguments, at the values of `potentials`.
std::vector<Tensor> expected_counts(std::vector<Tensor> potentials,
                                    const std::function<Tensor(const std::vector<Tensor>&)>& log_partition);

// The sum over every axis after the first two, as [S, B].
inline Tensor sum_by_example(const Tensor& x) { return x.dim() > 2 ? x.flatten(2).sum(2) : x; }

// The shape of `samples` draws from a site with these parameters.
std::vector<int64_t> sample_shape(int64_t samples, const Tensor& parameters);

}  // namespace lvzoo
