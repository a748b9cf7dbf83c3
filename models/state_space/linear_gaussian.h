#pragma once

#include <lvzoo/core/kernels/structures/kalman.h>
#include <lvzoo/models/model.h>
#include <lvzoo/models/networks/standardizer.h>

namespace lvzoo {

// N(bias + slopes u + weight z, F F'), for inputs u and a state z. The parameter `factor` holds the lower triangle of
// F, with the logarithm of its diagonal. Everything is computed in float64.
class LinearGaussianMap : public torch::nn::Module {
 public:
  LinearGaussianMap(const Tensor& weight, int64_t inputs, double scale, bool diagonal);

  int64_t inputs() const { return slopes_.size(1); }
  Tensor weight() const { return weight_.to(torch::kDouble); }
  Tensor slopes() const { return slopes_.to(torch::kDouble); }
  Tensor factor() const;
  Tensor covariance() const { return factor().mm(factor().t()); }
  // The mean at z = 0, for inputs [..., F], which it may have no use for.
  Tensor offset(const Tensor& inputs) const;
  Tensor mean(const Tensor& z, const Tensor& inputs) const { return z.matmul(weight().t()) + offset(inputs); }

  // `gram` is the expected sum of v v' over the steps, where v = (1, u, z, the residual). Residuals keep a small
  // variance from being lost in a difference of large sums.
  Tensor expected_log_prob(const Tensor& gram) const;  // [B], from [B, ...]
  void maximize(const Tensor& gram, double min_variance);
  int64_t gram_size() const { return 1 + inputs() + weight_.size(1) + weight_.size(0); }

  // The parameter `factor`, for any square root of the covariance.
  static Tensor factor_parameter(const Tensor& root);

 private:
  Tensor weight_, slopes_, bias_, factor_;
  bool diagonal_;
};

// The linear-Gaussian state-space model (Kalman 1960), with x in standard units:
//
//   z_1 ~ N(m, S),   z_t+1 ~ N(A z_t + B u_t + b, Q),   x_t ~ N(C z_t + D u_t + d, R)
//
// EM is that of Shumway and Stoffer (1982), and the gradient of log p(x) comes from the same expectations, by Fisher's
// identity; it has no second derivative. A single series would shrink S to a point. So the prior of EM is the mean
// log-likelihood of short stretches of the data, each taken as a sequence of its own.
class LinearGaussian : public Model, public Sequential, public SelfMaximizing {
 public:
  struct Settings {
    int64_t latent;
    bool diagonal;
    double min_variance;
  };

  LinearGaussian(const DataShape& data, const Settings& settings, const InputRoles& roles = {});
  static ModelSpec spec();

  Terms log_prior(const Batch& batch, const Latents& z) const override;
  Tensor log_likelihood(const Batch& batch, const Latents& z) const override;
  Simulation simulate(int64_t count, Random& random, const SimulationSettings& settings) const override;
  std::optional<std::string> why_intractable() const override { return std::nullopt; }
  std::unique_ptr<Structure> posterior(const Batch& batch) const override;
  double footprint(int64_t length) const override;
  std::optional<Json> tables() const override;

  std::unique_ptr<Unrolled> unrolled(const Batch& batch) const override;

  Expectation expect(const Batch& batch, double pseudo_examples) const override;
  void maximize(const std::vector<Tensor>& statistics) override;
  std::vector<Tensor> zero_statistics() const override;

  // The steps after each sequence, as [B, steps, ...] in the data's units. Inputs keep their last values.
  struct Forecast {
    Tensor state, mean, variance;
  };
  Forecast forecast(const Batch& batch, int64_t steps) const;

 private:
  class Steps;
  class Posterior;
  // The emission in units of its noise: values [B, T, D] ~ N(weights z, I), where weights are [D, L] or [B, T, D, L].
  struct Whitened {
    Tensor values, weights, log_normalizers;

    // log p(x_t | z_t): [S, B] at one step, or [S, B, T] at all.
    Tensor log_prob(std::optional<int64_t> t, const Tensor& z) const;
  };

  // Standard inputs [B, T, F], which are 0 if there are none.
  Tensor standard_inputs(const Tensor& inputs, int64_t count, int64_t steps) const;
  Tensor inputs_of(const Batch& batch) const { return standard_inputs(batch.inputs, batch.size(), batch.positions()); }
  // The mean of each z_t where z_t-1 = 0, [B, T, L].
  Tensor drift(const Tensor& inputs) const;
  kernels::LinearSystem system_of(const Batch& batch) const;
  // What the change to standard units adds to log p(x), [B].
  Tensor log_jacobian(const Batch& batch) const;
  Whitened emitted_steps(const Batch& batch) const;
  // [B, T, D]: false for missing values and for padding.
  static Tensor seen_in(const Batch& batch) {
    const Tensor present = batch.mask.unsqueeze(2).expand_as(batch.x);
    return batch.observed.defined() ? present & batch.observed : present;
  }
  // Those of the start, the transition and the emission, each [B, ...] and differentiable with the posterior held.
  std::vector<Tensor> grams(const Batch& batch, const kernels::SmoothedStates& smoothed) const;
  std::array<LinearGaussianMap*, 3> maps() const { return {start_.get(), transition_.get(), emission_.get()}; }

  double min_variance_;
  std::shared_ptr<Standardizer> units_, input_units_;
  std::shared_ptr<LinearGaussianMap> start_, transition_, emission_;
};

// The `read_tables` of its spec.
ImportedTables read_linear_gaussian(const Json& tables, int64_t words);

}  // namespace lvzoo
