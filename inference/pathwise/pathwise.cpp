// Gradients through z = g(noise, x), with f = log p(x, z) - log q(z | x).
//
// reparam  The ELBO E[f], with its KL term analytic or sampled (Kingma and Welling 2014). Sticking the landing drops
//          the direct gradient of log q, whose mean is zero (Roeder, Wu and Duvenaud 2017).
// flow     reparam with a normalizing flow as its guide.
// iwae     The K-sample bound E log mean_k exp f_k (Burda, Grosse and Salakhutdinov 2016).
// dreg     The same bound. With w_k the normalized weights, the model follows sum_k w_k grad f_k, and the guide
//          sum_k w_k^2 (df_k / dz_k) grad z_k (Tucker et al. 2019).
#include <lvzoo/inference/strategies.h>
#include <lvzoo/models/gaussian/gaussian_model.h>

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
  return score(step, q, {{z}, {log_q.detach() + (slope * (z - z.detach())).sum(2)}});
}

bool has_analytic_kl(const Model& model, const Options& options) {
  return dynamic_cast<const GaussianModel*>(&model) != nullptr && options.text("guide") != "planar" &&
         options.text("guide") != "iaf" && !options.flag("stick-the-landing");
}

class Reparam : public Strategy {
 public:
  Reparam(const Model& model, const Options& options)
      : samples_(options.integer("samples")),
        stick_the_landing_(options.flag("stick-the-landing")),
        analytic_(options.text("kl") != "sampled" && has_analytic_kl(model, options)) {}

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
  explicit Iwae(const Options& options) : samples(options.integer("samples")) {}

  Objective objective(const Step& step) override {
    PathwiseSampler sampler(step.random);
    const Scored drawn = draw_and_score(step, samples, sampler);
    return drawn.with_importance_bound(drawn.log_weight.logsumexp(0));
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
    const Tensor weights = drawn.log_weight.detach().softmax(0);
    // Only the guide lies beyond z, so the second factor of w goes there. With a KL weight c it is 1 - c + c w.
    const Tensor second = (1 - step.kl_weight + step.kl_weight * weights).unsqueeze(2);
    drawn.z.front().register_hook([second](const Tensor& gradient) { return gradient * second; });
    return drawn.with_importance_bound((weights * drawn.log_weight).sum(0));
  }
};

}  // namespace

StrategySpec reparam() {
  return {.name = "reparam",
          .summary = "reparameterized gradient of the ELBO",
          .options = {samples_option(1),
                      Option::choice("kl", {"auto", "analytic", "sampled"},
                                     "the KL term; auto is analytic where it can be"),
                      Option::flag("stick-the-landing", "drop the zero-mean direct gradient of log q")},
          .make = [](Model& model, const DataShape&,
                     const Options& options) { return std::make_shared<Reparam>(model, options); },
          .refusal = [](const Model& model, const Options& options) -> Refusal {
            if (const auto reason = needs_continuous_latent(model, options)) return reason;
            if (options.text("kl") != "analytic" || has_analytic_kl(model, options)) return std::nullopt;
            return "the analytic KL holds only between diagonal Gaussians, and leaves no landing to stick";
          }};
}

StrategySpec flow() {
  StrategySpec spec = reparam();
  spec.name = "flow";
  spec.summary = "short for reparam:guide=iaf";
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

StrategySpec dreg() {
  return {.name = "dreg",
          .summary = "doubly reparameterized gradient of the importance-weighted bound",
          .options = {samples_option(5)},
          .make = from_options<Dreg>,
          .refusal = needs_continuous_latent};
}

}  // namespace lvzoo::strategies
