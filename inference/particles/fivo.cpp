// fivo  The filtering variational objective: E log of a particle filter's estimate of p(x) (Maddison et al. 2017; Le et
//       al. 2018; Naesseth et al. 2018). As in those papers, the gradient goes through continuous samples and leaves
//       out the term for the choice of ancestors, so it is biased. Discrete states have no such gradient. There the
//       model raises log p(x, z) and the guide log q(z | x) on the surviving paths, by their weights (Gu, Ghahramani
//       and Turner 2015).
#include <lvzoo/core/error.h>
#include <lvzoo/core/log_space.h>
#include <lvzoo/core/option_table.h>
#include <lvzoo/inference/particles/filter.h>
#include <lvzoo/inference/strategies.h>

namespace lvzoo::strategies {
namespace {

struct FivoSettings {
  int64_t samples;
  bool guided;
};

OptionTable<FivoSettings> fivo_table() {
  return {
      {&FivoSettings::samples, samples_option(5)},
      {&FivoSettings::guided, "proposal", {{"guide", true}, {"prior", false}}, "what the particles are drawn from"}};
}

class Fivo : public Strategy {
 public:
  explicit Fivo(const Options& options) : settings_(fivo_table().parse(options)) {}

  Objective objective(const Step& step) override {
    const auto q = settings_.guided ? step.guide->forward(step.batch) : nullptr;
    if (q && dynamic_cast<const Stepwise*>(q.get()) == nullptr)
      throw ContractError("fivo draws from the guide one step at a time, so its distribution must be Stepwise");
    PathwiseSampler pathwise(step.random);
    Sampler hard(step.random);
    const Particles found =
        particle_filter(dynamic_cast<const Sequential&>(step.model), step.batch, q.get(), settings_.samples,
                        step.model.latent().is_continuous() ? pathwise : hard, step.random);
    const Tensor bound = log_mean_exp(found.log_weights, 0);
    return {bound, bound.detach(), q};
  }

  Target model_target() const override { return {Target::Kind::Likelihood}; }
  Target guide_target() const override { return {Target::Kind::Other}; }

 private:
  FivoSettings settings_;
};

}  // namespace

StrategySpec fivo() {
  return {.name = "fivo",
          .summary = "gradient of a particle filter's bound; its samples are the particles",
          .options = fivo_table().options(),
          .make = from_options<Fivo>,
          .refusal = [](const Model& model, const Options&) -> Refusal {
            if (dynamic_cast<const Sequential*>(&model) != nullptr) return std::nullopt;
            return "it needs a latent that the model draws step by step";
          },
          .uses_guide = [](const Options& options) { return fivo_table().parse(options).guided; },
          .defaults =
              [](const Model& model, const Options&) {
                return model.latent().is_trajectory() ? Options{{"guide", "filtering"}} : Options();
              },
          .honours_kl_weight = false,
          .stands_alone = false};
}

}  // namespace lvzoo::strategies
