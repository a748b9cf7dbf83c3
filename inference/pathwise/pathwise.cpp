// Gradients through z = g(noise, x), with f = log p(x, z) - log q(z | x).
//
// reparam  The ELBO E[f], with its KL term analytic or sampled (Kingma and Welling 2014). --stick-the-landing drops
//          the direct gradient of log q, whose mean is zero (Roeder, Wu and Duvenaud 2017).
// flow     reparam with a normalizing flow as its guide.
// iwae     The K-sample bound E log mean_k exp f_k (Burda, Grosse and Salakhutdinov 2016).
// dreg     The same bound. With w_k the normalized weights, the model follows sum_k w_k grad f_k, and the guide
//          sum_k w_k^2 (df_k / dz_k) grad z_k (Tucker et al. 2019).
#include <lvzoo/core/log_space.h>
#include <lvzoo/core/option_table.h>
#include <lvzoo/inference/strategies.h>

namespace lvzoo::strategies {
namespace {

// A pathwise draw whose log q depends on the guide's parameters only through z.
Scored draw_through_path_only(const Step& step, int64_t samples) {
  PathwiseSampler sampler(step.random);
  const auto q = step.guide->forward(step.batch);
  const Tensor z = q->draw(samples, sampler).z.front();
  const Tensor probe = z.detach().requires_grad_();
  const Tensor log_q = q->log_prob({probe}).front();
  const Tensor slope = torch::autograd::grad({log_q.sum()}, {probe}).front();
  return score(step, q, {{z}, {log_q.detach() + sum_by_example(slope * (z - z.detach()))}});
}

enum class KlTerm { Auto, Analytic, Sampled };

struct ReparamSettings {
  int64_t samples;
  KlTerm kl;
  bool stick_the_landing;
};

OptionTable<ReparamSettings> reparam_table() {
  return {{&ReparamSettings::samples, samples_option(1)},
          {&ReparamSettings::kl,
           "kl",
           {{"auto", KlTerm::Auto}, {"analytic", KlTerm::Analytic}, {"sampled", KlTerm::Sampled}},
           "the KL term; auto is analytic where it can be"},
          {&ReparamSettings::stick_the_landing,
           Option::flag("stick-the-landing", "drop the zero-mean direct gradient of log q")}};
}

class Reparam : public Strategy {
 public:
  explicit Reparam(const ReparamSettings& settings)
      : samples_(settings.samples),
        stick_the_landing_(settings.stick_the_landing),
        analytic_(settings.kl != KlTerm::Sampled && !settings.stick_the_landing) {}

  Objective objective(const Step& step) override {
    PathwiseSampler sampler(step.random);
    const Scored drawn =
        stick_the_landing_ ? draw_through_path_only(step, samples_) : draw_and_score(step, samples_, sampler);
    const Tensor kl = analytic_ ? analytic_kl(step.model, *drawn.q) : Tensor();
    return drawn.with_elbo(kl.defined() ? drawn.model_terms.front() - step.kl_weight * kl.sum(1) : drawn.log_weight);
  }

 private:
  int64_t samples_;
  bool stick_the_landing_;
  bool analytic_;
};

class Iwae : public Strategy {
 public:
  explicit Iwae(int64_t samples) : samples(samples) {}
  explicit Iwae(const Options& options) : Iwae(options.integer("samples")) {}

  Objective objective(const Step& step) override {
    PathwiseSampler sampler(step.random);
    const Scored drawn = draw_and_score(step, samples, sampler);
    return drawn.with_importance_bound(log_sum_exp(drawn.log_weight, 0));
  }
  Target model_target() const override { return {Target::Kind::Bound, samples}; }

 protected:
  int64_t samples;
};

class Dreg : public Iwae {
 public:
  using Iwae::Iwae;

  Objective objective(const Step& step) override {
    const Scored drawn = draw_through_path_only(step, samples);
    const Tensor weights = drawn.importance_weights().nan_to_num();  // an impossible example has none
    // Only the guide lies beyond z, so the second factor of w goes there. With a KL weight c it is 1 - c + c w.
    Tensor second = 1 - step.kl_weight + step.kl_weight * weights;
    while (second.dim() < drawn.z.front().dim()) second = second.unsqueeze(2);
    drawn.z.front().register_hook([second](const Tensor& gradient) { return gradient * second; });
    return drawn.with_importance_bound((weights * drawn.log_weight).sum(0));
  }
};

}  // namespace

StrategySpec reparam() {
  return {
      .name = "reparam",
      .summary = "reparameterized gradient of the ELBO",
      .options = reparam_table().options(),
      .make = [](Model&, const DataShape&,
                 const Options& options) { return std::make_shared<Reparam>(reparam_table().parse(options)); },
      .refusal = [](const Model& model, const Options& options) -> Refusal {
        if (const auto reason = needs_continuous_latent(model, options)) return reason;
        const ReparamSettings settings = reparam_table().parse(options);
        if (settings.kl != KlTerm::Analytic || !settings.stick_the_landing) return std::nullopt;
        return "--stick-the-landing changes the gradient of the sampled KL term, so it cannot go with --kl analytic";
      },
      .needs_analytic_kl =
          [](const Options& options) { return reparam_table().parse(options).kl == KlTerm::Analytic; }};
}

StrategySpec flow() {
  StrategySpec spec = reparam();
  spec.name = "flow";
  spec.summary = "short for reparam:guide=iaf";
  spec.stands_alone = false;
  spec.defaults = [](const Model&, const Options&) -> Options { return {{"guide", "iaf"}}; };
  return spec;
}

StrategySpec iwae() {
  return {.name = "iwae",
          .summary = "reparameterized gradient of the importance-weighted bound",
          .options = {samples_option(5)},
          .make = from_options<Iwae>,
          .refusal = needs_continuous_latent};
}

std::shared_ptr<Strategy> make_dreg(int64_t samples) { return std::make_shared<Dreg>(samples); }

StrategySpec dreg() {
  return {.name = "dreg",
          .summary = "doubly reparameterized gradient of the importance-weighted bound",
          .options = {samples_option(5)},
          .make = from_options<Dreg>,
          .refusal = needs_continuous_latent};
}

}  // namespace lvzoo::strategies
