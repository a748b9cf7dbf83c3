// straight-through  A hard sample, with the gradient of its probabilities (Bengio, Léonard and Courville 2013). It is
//                   unbiased only where the objective is linear in the latent.
#include <lvzoo/inference/discrete_site.h>
#include <lvzoo/inference/strategies.h>

namespace lvzoo::strategies {
namespace {

class StraightThrough : public Strategy {
 public:
  explicit StraightThrough(const Options& options) : samples_(options.integer("samples")) {}

  Objective objective(const Step& step) override {
    SiteSampler sampler(step.random,
                        [](DiscreteSite& site) { return site.value + gradient_of(site.squash(site.logits)); });
    const Scored drawn = draw_and_score(step, samples_, sampler);
    return drawn.with_elbo(log_weight_through_sample(step, drawn));
  }

 private:
  int64_t samples_;
};

}  // namespace

StrategySpec straight_through() {
  return {.name = "straight-through",
          .summary = "hard samples with the gradient of their probabilities",
          .options = {samples_option(1)},
          .make = from_options<StraightThrough>,
          .refusal = needs_discrete_latent};
}

}  // namespace lvzoo::strategies
