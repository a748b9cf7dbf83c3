// The contract of an inference strategy: from a batch, a surrogate whose gradient trains the model and the guide.
// A strategy is a Module, so its baselines and chains are saved with the run. It never names a model.
#pragma once

#include <lvzoo/inference/guides/guide.h>
#include <lvzoo/models/model.h>

#include <span>

namespace lvzoo {

struct Step {
  const Model& model;
  const Guide* guide;  // null if the strategy uses none
  const Batch& batch;
  Random& random;
  int64_t index = 0;                  // batches before this one
  int64_t pass = 0;                   // gradient steps already taken on this batch
  double kl_weight = 1;               // on log p(z) - log q(z), while annealing
  bool rescale = true;                // whether the gradient may be normalized; an audit needs it as it is
  int64_t* samples_scored = nullptr;  // if set, `score` adds to it the samples that it scores for each example
  double progress = 1;                // the share of the training budget that is used, for warm-ups
};

struct Objective {
  Tensor surrogate;  // its mean is maximized; only its gradient means anything. Undefined for closed-form updates
  Tensor value;      // [B], in nats and without gradient: the objective's value, reported as train_objective
  std::shared_ptr<Distribution> q;
  std::vector<Tensor> statistics;  // sums over the batch, for Strategy::absorb
};

// The function whose gradient an estimator is meant to estimate.
struct Target {
  enum class Kind {
    None,
    Likelihood,   // log p(x)
    Bound,        // E log (1/K) sum_k p(x, z_k) / q(z_k | x); the ELBO when K = 1
    InclusiveKl,  // -KL(p(z | x) || q(z | x))
    Sleep,        // E log q(z | x) under the model's own p(x, z)
    Other,        // nothing that can be held against the truth
  };
  Kind kind = Kind::Bound;
  int64_t samples = 1;
};

class Strategy : public torch::nn::Module {
 public:
  virtual Objective objective(const Step& step) = 0;

  virtual Target model_target() const { return {}; }
  // Whether it sets the parameters itself, and takes no gradient steps.
  bool is_closed_form() const { return model_target().kind == Target::Kind::None; }
  virtual Target guide_target() const { return model_target(); }
  // Gradient steps to take on each batch.
  virtual int64_t passes() const { return 1; }

  // For closed-form updates. Takes a batch's Objective::statistics, summed over all ranks.
  virtual void absorb(const std::vector<Tensor>& /*statistics*/, int64_t /*examples*/, int64_t /*step*/) {}
  // Called after each pass over the data.
  virtual void finish_epoch() {}
  // Whether it only adds up each pass, so that the examples need no shuffling.
  virtual bool ignores_order() const { return false; }
  // Whether the mean objectives of all the passes so far show convergence.
  virtual bool converged(std::span<const double> /*objectives*/) const { return false; }

  // The q with which to score held-out data, or null. `guide` is the run's, or one fitted for scoring if the strategy
  // uses none.
  virtual std::shared_ptr<Distribution> proposal(const Model& model, const Guide* guide, const Batch& batch,
                                                 Random& random) const;
  // [B]: the strategy's own lower bound, if it has one that does not come from a proposal.
  virtual Tensor own_bound(const Model& /*model*/, const Batch& /*batch*/) const { return {}; }
};

using Refusal = std::optional<std::string>;

// How the registry knows a strategy.
struct StrategySpec {
  std::string name;
  std::string summary;
  std::vector<Option> options;
  // `data` describes the examples that the strategy will see.
  std::function<std::shared_ptr<Strategy>(Model& model, const DataShape& data, const Options&)> make;
  // Why the strategy cannot train a model. Any that uses a guide is refused where there is none.
  std::function<Refusal(const Model&, const Options&)> refusal = [](const Model&, const Options&) { return Refusal(); };
  std::function<bool(const Options&)> uses_guide = [](const Options&) { return true; };
  // Training options that suit the strategy; they outrank the model's.
  std::function<Options(const Model&, const Options&)> defaults;
  // Whether these options demand KL(q || prior) in closed form. A guide family that has none is then refused.
  std::function<bool(const Options&)> needs_analytic_kl = [](const Options&) { return false; };
  // Whether `objective` follows Step::kl_weight, as draw_and_score does. If not, KL annealing is left off.
  bool honours_kl_weight = true;
  // A digest of the strategy's code, if that is no part of the program's own, as Python's is not.
  std::string code;
  // Whether it works as an Estimator, with a q and a log p(x, z) that may be others at every step.
  bool stands_alone = true;
};

// Pieces of specs.
Option samples_option(int64_t fallback, int64_t fewest = 1);
Option temperature_option(double fallback);
Option baseline_width_option();
bool no_guide(const Options& options);
// Bits, categories or chains, whose indicators may be fractional.
Refusal needs_discrete_latent(const Model& model, const Options& options);
Refusal needs_continuous_latent(const Model& model, const Options& options);
Refusal needs_blocks(const Model& model, const Options& options);
Refusal needs_simulation(const Model& model, const Options& options);

// The `make` of a strategy that is constructed from its options alone.
template <typename Concrete>
std::shared_ptr<Strategy> from_options(Model& /*model*/, const DataShape& /*data*/, const Options& options) {
  return std::make_shared<Concrete>(options);
}

// Samples from q, scored: the step that all sampling strategies share. Every tensor is [S, B].
struct Scored {
  std::shared_ptr<Distribution> q;
  Latents z;
  Terms model_terms;  // the likelihood, and then the prior by layer times the KL weight
  Terms guide_terms;  // log q by layer
  Tensor log_p;       // the sum of model_terms
  Tensor log_q;
  Tensor log_weight;       // log_p - kl_weight * log_q
  Tensor true_log_weight;  // log p(x, z) - log q(z | x) whatever the KL weight, without gradient

  // The softmax of log_weight over the samples, without gradient.
  Tensor importance_weights() const;
  // An Objective that reports the ELBO, or the bound that uses all the samples at once.
  Objective with_elbo(const Tensor& surrogate) const;
  Objective with_importance_bound(const Tensor& surrogate) const;
};

Scored score(const Step& step, std::shared_ptr<Distribution> q, const Draw& draw);
Scored draw_and_score(const Step& step, int64_t samples, Sampler& sampler);
// With hard samples that carry no gradient.
Scored draw_and_score(const Step& step, int64_t samples);

// log_weight for hard samples that carry a gradient, less the gradient of log q at a fixed z, which averages to zero.
Tensor log_weight_through_sample(const Step& step, const Scored& drawn);

// KL(q || prior) as [B, independent parts], or undefined unless the two have one in closed form.
Tensor analytic_kl(const Model& model, const Distribution& q);

// Zero, with the gradient of x.
inline Tensor gradient_of(const Tensor& x) { return x - x.detach(); }

// A zero that has the gradient of the mean of `objective` in `parameters`, and none in anything else. Added to a
// surrogate, it trains a strategy's own parameters on a second objective.
Tensor gradient_only_in(const Tensor& objective, const std::vector<Tensor>& parameters);

// For each entry along the first axis, the mean of the others.
inline Tensor mean_of_others(const Tensor& x) { return (x.sum(0) - x) / (x.size(0) - 1); }

}  // namespace lvzoo
