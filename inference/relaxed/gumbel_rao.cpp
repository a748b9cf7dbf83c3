// gumbel-rao  The gradient of gumbel-st, averaged over the noise that could have led to the same hard sample: the mean
//             Jacobian of softmax((logits + noise) / t) over several draws of the noise given the sample. It has the
//             bias of gumbel-st at that temperature, and less variance (Paulus, Maddison and Krause 2021).
#include <lvzoo/core/option_table.h>
#include <lvzoo/inference/discrete_site.h>
#include <lvzoo/inference/strategies.h>

namespace lvzoo::strategies {
namespace {

struct GumbelRaoSettings {
  int64_t samples, noise_draws;
  double temperature;
};

OptionTable<GumbelRaoSettings> gumbel_rao_table() {
  using S = GumbelRaoSettings;
  return {{&S::samples, samples_option(1)},
          {&S::noise_draws, Option::integer("noise-draws", 10, 1, "draws of the Gumbel noise given each sample")},
          {&S::temperature, temperature_option(0.5)}};
}

class GumbelRao : public Strategy {
 public:
  explicit GumbelRao(const Options& options) : settings_(gumbel_rao_table().parse(options)) {}

  Objective objective(const Step& step) override {
    SiteSampler sampler(step.random, [&](DiscreteSite& site) {
      const Tensor uniform = step.random.uniform(sample_shape(settings_.noise_draws, site.value), site.value.options());
      // As in gumbel-st, the noise is held while the logits move.
      const Tensor perturbed = site.perturbed_given_value(uniform).detach() + gradient_of(site.logits);
      return site.value + gradient_of(site.squash(perturbed / settings_.temperature).mean(0));
    });
    const Scored drawn = draw_and_score(step, settings_.samples, sampler);
    return drawn.with_elbo(log_weight_through_sample(step, drawn));
  }

 private:
  GumbelRaoSettings settings_;
};

}  // namespace

StrategySpec gumbel_rao() {
  return {.name = "gumbel-rao",
          .summary = "the Gumbel-softmax gradient of a hard sample, averaged over its noise",
          .options = gumbel_rao_table().options(),
          .make = from_options<GumbelRao>,
          .refusal = needs_discrete_latent};
}

}  // namespace lvzoo::strategies
