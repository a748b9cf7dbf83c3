// double-cv  rloo on f_k - w g_k . (z_k - E z_k), where f = log p(x, z) - log q(z | x) and g_k is the mean gradient of
// f
//            in z at the example's other samples. What that subtracts has the gradient w Cov(z_k) g_k in the logits,
//            which is added back. The weight w starts at 0, and minimizes the square of the result
//            (Titsias and Shi 2022). In a deep net, E z_k and Cov(z_k) are those of each layer given the one below.
#include <lvzoo/inference/discrete_site.h>
#include <lvzoo/inference/strategies.h>

namespace lvzoo::strategies {
namespace {

class DoubleCv : public Strategy {
 public:
  explicit DoubleCv(const Options& options)
      : samples_(options.integer("samples")), weight_(register_parameter("weight", torch::zeros({}))) {}

  Objective objective(const Step& step) override {
    std::vector<Tensor> values;
    SiteSampler sampler(step.random,
                        [&](DiscreteSite& site) { return values.emplace_back(site.value.requires_grad_()); });
    const Scored drawn = draw_and_score(step, samples_, sampler);
    const std::vector<DiscreteSite>& sites = sampler.sites();
    auto slopes = torch::autograd::grad({drawn.log_weight.sum()}, values, {}, /*retain_graph=*/true);
    Tensor signal = drawn.log_weight.detach();
    for (size_t i = 0; i < sites.size(); ++i) {
      slopes[i] = weight_ * mean_of_others(slopes[i]);
      signal = signal - sum_by_example(slopes[i] * sites[i].score());
    }
    signal = signal - mean_of_others(signal);

    Terms surrogate{drawn.log_p};
    Terms squares;
    for (size_t i = 0; i < sites.size(); ++i) {
      const Tensor gradient = sites[i].score_times(signal) + sites[i].covariance_times(slopes[i]);
      surrogate.push_back(sum_by_example(gradient.detach() * sites[i].logits));
      squares.push_back(sum_by_example(gradient.mean(0, /*keepdim=*/true).square()));
    }
    return drawn.with_elbo(total(surrogate) + gradient_only_in(-total(squares), {weight_}));
  }

 private:
  int64_t samples_;
  Tensor weight_;
};

}  // namespace

StrategySpec double_cv() {
  return {.name = "double-cv",
          .summary = "leave-one-out gradient with a second, linear control variate",
          .options = {samples_option(2, 2)},
          .make = from_options<DoubleCv>,
          .refusal = needs_discrete_latent};
}

}  // namespace lvzoo::strategies
