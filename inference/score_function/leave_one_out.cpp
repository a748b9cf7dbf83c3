// Score-function gradients in which an example's other samples are each sample's baseline.
//
// rloo   For the ELBO: mean_k (f_k - mean_{j != k} f_j) grad log q(z_k), where f = log p(x, z) - log q(z | x)
//        (Kool, van Hoof and Welling 2019).
// vimco  For the K-sample bound L = log mean_k exp f_k: grad L + sum_k (L - L_-k) grad log q(z_k), where L_-k puts
//        the mean of the other f_j in place of f_k (Mnih and Rezende 2016).
#include <lvzoo/core/log_space.h>
#include <lvzoo/inference/strategies.h>

namespace lvzoo::strategies {
namespace {

class Rloo : public Strategy {
 public:
  explicit Rloo(const Options& options) : samples_(options.integer("samples")) {}

  Objective objective(const Step& step) override {
    const Scored drawn = draw_and_score(step, samples_);
    const Tensor signal = drawn.log_weight.detach();
    return drawn.with_elbo(drawn.log_p + (signal - mean_of_others(signal)) * drawn.log_q);
  }

 private:
  int64_t samples_;
};

class Vimco : public Strategy {
 public:
  explicit Vimco(const Options& options) : samples_(options.integer("samples")) {}

  Objective objective(const Step& step) override {
    const Scored drawn = draw_and_score(step, samples_);
    // log q keeps its gradient inside the bound: unlike the ELBO's, that term does not average to zero.
    const Tensor bound = log_sum_exp(drawn.log_weight, 0);
    const Tensor signal = drawn.log_weight.detach();
    const Tensor own = torch::eye(samples_, signal.options().dtype(torch::kBool)).unsqueeze(2);
    const Tensor without_own = mean_of_others(signal).where(own, signal).logsumexp(1);
    return drawn.with_importance_bound(bound + ((bound.detach() - without_own) * drawn.log_q).sum(0));
  }
  Target model_target() const override { return {Target::Kind::Bound, samples_}; }

 private:
  int64_t samples_;
};

}  // namespace

StrategySpec rloo() {
  return {.name = "rloo",
          .summary = "score-function gradient with a leave-one-out baseline",
          .options = {samples_option(4, 2)},
          .make = from_options<Rloo>};
}

StrategySpec vimco() {
  return {.name = "vimco",
          .summary = "leave-one-out gradient of the multi-sample bound",
          .options = {samples_option(5, 2)},
          .make = from_options<Vimco>};
}

}  // namespace lvzoo::strategies
