// semi-amortized  The encoder's output is refined by gradient steps on each example's ELBO. The model learns from
//                 the refined q, and the encoder from its own ELBO (Krishnan, Liang and Hoffman 2018). No gradient
//                 flows back through the steps, as it does in Kim et al. (2018). For a discrete latent, the steps and
//                 the encoder both take the gradient of rloo. With --encoder none, each training example keeps its own
//                 parameters, which only its own steps move, and held-out examples are fitted afresh (Hoffman et al.
//                 2013).
#include <lvzoo/inference/guides/encoders.h>
#include <lvzoo/inference/guides/families.h>
#include <lvzoo/inference/guides/refine.h>
#include <lvzoo/inference/strategies.h>

namespace lvzoo::strategies {
namespace {

bool has_encoder(const Options& options) { return encoder_table().parse(options).kind != EncoderKind::None; }

class SemiAmortized : public Strategy {
 public:
  SemiAmortized(const Model& model, const DataShape& data, const Options& options)
      : samples_(options.integer("samples")),
        steps_(options.integer("refine-steps")),
        rate_(options.real("refine-lr")),
        gaussians_(model.latent().units()) {
    if (!has_encoder(options))
      stored_ = register_buffer("parameters", initial_weights({data.examples, gaussians_.inputs()}, 0));
  }

  Objective objective(const Step& step) override {
    const LocalProblem local{step.model, family(step.guide), step.batch, samples_, step.kl_weight};
    const Tensor rows = stored_.defined() ? step.batch.rows.to(stored_.device()) : Tensor();
    const Tensor start = stored_.defined() ? stored_.index_select(0, rows) : step.guide->encode(step.batch);
    const Tensor refined = local.refine(start, steps_, rate_, step.random);

    PathwiseSampler sampler(step.random);
    const auto q = local.family.distribution(step.batch, refined);
    const Scored drawn = score(step, q, q->draw(samples_, sampler));
    if (stored_.defined()) {
      stored_.index_copy_(0, rows, refined);
      return drawn.with_elbo(drawn.log_weight);
    }
    const auto amortized = local.family.distribution(step.batch, start);
    Objective objective =
        drawn.with_elbo(step.model.latent().is_continuous()
                            ? drawn.log_weight + (start * local.gradient(start, step.random)).flatten(1).sum(1)
                            : drawn.log_p + local.surrogate(amortized, step.random));
    objective.q = amortized;
    return objective;
  }

  Target model_target() const override { return {Target::Kind::Other}; }

  std::shared_ptr<Distribution> proposal(const Model& model, const Guide* guide, const Batch& batch,
                                         Random& random) const override {
    constexpr int64_t kStepsFromScratch = 100;
    constexpr double kRateFromScratch = 0.2;
    const LocalProblem local{model, family(guide), batch, samples_};
    if (!stored_.defined())
      return local.family.distribution(batch, local.refine(guide->encode(batch), steps_, rate_, random));
    const Tensor prior = torch::zeros({batch.size(), gaussians_.inputs()}, stored_.options());
    return local.family.distribution(batch, local.refine(prior, kStepsFromScratch, kRateFromScratch, random));
  }

 private:
  const Family& family(const Guide* guide) const { return stored_.defined() ? gaussians_ : guide->family(); }

  int64_t samples_;
  int64_t steps_;
  double rate_;
  DiagonalGaussians gaussians_;
  Tensor stored_;
};

}  // namespace

StrategySpec semi_amortized() {
  return {.name = "semi-amortized",
          .summary = "the encoder's q refined by gradient steps for each example",
          .options = {samples_option(1), Option::integer("refine-steps", 10, 1, "gradient steps on each example's q"),
                      Option::positive("refine-lr", 0.02, "their learning rate")},
          .make = [](Model& model, const DataShape& data,
                     const Options& options) { return std::make_shared<SemiAmortized>(model, data, options); },
          .refusal = [](const Model& model, const Options& options) -> Refusal {
            const bool continuous = model.latent().is_continuous();
            if (!continuous && options.integer("samples") < 2)
              return "it refines a discrete q with a leave-one-out baseline, so --samples must be at least 2";
            if (has_encoder(options) || (model.latent().is_real_vector() &&
                                         (options.text("guide") == "auto" || options.text("guide") == "factorized")))
              return std::nullopt;
            return "with no encoder, what each example keeps is a diagonal Gaussian";
          },
          .uses_guide = has_encoder,
          .defaults =
              [](const Model& model, const Options& options) {
                if (!model.latent().is_continuous()) return Options{{"samples", "5"}, {"refine-lr", "0.1"}};
                return has_encoder(options) ? Options() : Options{{"refine-lr", "0.1"}};
              },
          .stands_alone = false};
}

}  // namespace lvzoo::strategies
