// A strategy outside a run: it gets q's parameters and a function for log p(x, z), and nothing else.
#pragma once

#include <lvzoo/inference/strategy.h>

namespace lvzoo {

// From z [S, B, ...] to log p(x, z) [S, B].
using LogJoint = std::function<Tensor(const Tensor& z)>;

// A strategy with a value for each of its options.
struct StrategyChoice {
  StrategySpec spec;
  Options options;
};

// What an Estimator gets, and any parameters of log p(x, z) whose gradient an audit is to cover.
struct GivenDensities {
  LatentSpace latent;
  Tensor q_parameters;
  LogJoint log_joint;
  std::vector<Tensor> model_parameters;
  bool is_random = false;  // whether log p(x, z) is itself an estimate, which leaves no exact gradient
};

// The latent is one layer of bits, of categories or of Gaussians. q's `parameters` are [B, n], as that latent's default
// family takes them: logits, or the means and then the log-scales. A baseline that would read the example reads them.
class Estimator : public torch::nn::Module {
 public:
  static Refusal why_not(const StrategyChoice& choice, const LatentSpace& latent);
  // Throws an InputError if there is a reason why not.
  Estimator(const StrategyChoice& choice, const LatentSpace& latent);

  // [B]: the strategy's objective, with its estimate as the gradient. The estimate is never rescaled. Where gradients
  // are off, it is the bound from hard samples, and no baseline learns. `step` and `progress` are as in a Step.
  Tensor bound(const Tensor& parameters, const LogJoint& log_joint, Random& random, int64_t step, double progress);
  // [B], with the target's true gradient. Undefined if that is not affordable.
  Tensor exact(const Target& target, const Tensor& parameters, const LogJoint& log_joint) const;

  const Strategy& strategy() const { return *strategy_; }

 private:
  LatentSpace latent_;
  DataShape data_;
  std::shared_ptr<Family> family_;
  std::optional<int64_t> samples_;
  std::shared_ptr<Strategy> strategy_;
};

}  // namespace lvzoo
