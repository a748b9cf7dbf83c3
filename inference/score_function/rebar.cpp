// The score-function gradient of the ELBO with a control variate c that is a smooth function of the perturbed logits y,
// and whose own gradient is reparameterized. For a site with logits a, a hard value b, and y' a draw of y given b:
//   (f(b) - c(y')) grad log q(b) + grad c(y) - grad c(y'),   where f = log p(x, z) - log q(z | x).
// y and y' take the same value, and differ in how they move with a. The parameters of c minimize the square of this.
//
// rebar  c is a multiple of f at softmax(y / t), plus a network of x as a baseline (Tucker et al. 2017).
// relax  The network reads the relaxed latent too (Grathwohl et al. 2018).
//
// c must be continuous in y, so each site has a relaxed pass of its own: the sites before it keep their hard values,
// and those after it are relaxed under the noise that they had. The passes lie side by side on the sample axis.
#include <lvzoo/inference/discrete_site.h>
#include <lvzoo/inference/guides/encoders.h>
#include <lvzoo/inference/score_function/moving_average.h>
#include <lvzoo/inference/strategies.h>

namespace lvzoo::strategies {
namespace {

class RelaxedPasses : public Sampler {
 public:
  RelaxedPasses(Random& random, const std::vector<DiscreteSite>& sites, const std::vector<Tensor>& perturbed,
                Tensor temperature)
      : Sampler(random), sites_(sites), perturbed_(perturbed), temperature_(std::move(temperature)) {}

  Tensor bits(const Tensor& logits, torch::IntArrayRef shape) override { return category(logits, shape); }
  Tensor category(const Tensor& logits, torch::IntArrayRef shape) override {
    const int64_t own = next_++;
    const int64_t passes = std::ssize(sites_);
    const DiscreteSite& site = sites_.at(own);
    const Tensor noise = (perturbed_[own] - site.logits).detach();
    const Tensor after_others = logits.expand(shape).unflatten(0, {passes, -1}).narrow(0, 0, own) + noise;
    const Tensor own_pass = perturbed_[own].unsqueeze(0);
    const Tensor soft = site.squash((own == 0 ? own_pass : torch::cat({after_others, own_pass})) / temperature_);
    return torch::cat({soft, site.value.expand(sample_shape(passes - own - 1, site.value))}).flatten(0, 1);
  }

 private:
  const std::vector<DiscreteSite>& sites_;
  const std::vector<Tensor>& perturbed_;
  Tensor temperature_;
  int64_t next_ = 0;
};

// [S, B, n]. A sentence's states are summed over its positions.
Tensor latent_features(const LatentSpace& space, const Latents& z) {
  return space.is_per_position() ? z.front().sum(3).flatten(2) : as_units(z);
}

class Rebar : public Strategy {
 public:
  Rebar(const Model& model, const DataShape& data, const Options& options, bool reads_latent)
      : samples_(options.integer("samples")),
        log_temperature_(register_parameter("log_temperature", torch::full({}, std::log(options.real("temperature"))))),
        scale_(register_parameter("scale", torch::ones({}))),
        encoder_(register_module("encoder", shallow_encoder(data, options.integer("baseline-hidden")))),
        hard_mean_(register_module("hard_mean", std::make_shared<MovingAverage>())),
        relaxed_mean_(register_module("relaxed_mean", std::make_shared<MovingAverage>())) {
    const int64_t width = encoder_->outputs();
    const LatentSpace& space = model.latent();
    const int64_t features = space.is_per_position() ? space.sizes[0] * space.sizes[1] : space.units();
    if (reads_latent) latent_layer_ = register_module("latent_layer", std::make_shared<Dense>(features, width));
    output_ = register_module("output", std::make_shared<Dense>(width, 1, 0));
  }

  Objective objective(const Step& step) override {
    SiteSampler sampler(step.random);
    const Scored drawn = draw_and_score(step, samples_, sampler);
    const std::vector<DiscreteSite>& sites = sampler.sites();
    std::vector<Tensor> logits, conditional, perturbed;
    for (DiscreteSite site : sites) {
      site.logits = logits.emplace_back(site.logits.detach().requires_grad_());
      conditional.push_back(site.perturbed_given_value(step.random.uniform(site.value.sizes(), site.value.options())));
      perturbed.push_back(conditional.back().detach().requires_grad_());
    }
    RelaxedPasses passes(step.random, sites, perturbed, log_temperature_.exp());
    const Tensor control =
        control_variate(step, score(step, drawn.q, drawn.q->draw(std::ssize(sites) * samples_, passes)));
    const auto slopes =
        torch::autograd::grad({control.sum()}, perturbed, {}, /*retain_graph=*/true, /*create_graph=*/true);
    const auto conditional_slopes = torch::autograd::grad(conditional, logits, slopes, true, /*create_graph=*/true);
    const auto signals =
        (centred(drawn.log_weight.detach(), *hard_mean_, step) - control.unflatten(0, {-1, samples_})).unbind();

    Terms surrogate{drawn.log_p};
    Terms squares;
    for (size_t i = 0; i < sites.size(); ++i) {
      const Tensor gradient = sites[i].score_times(signals[i]) + slopes[i] - conditional_slopes[i];
      surrogate.push_back(sum_by_example(gradient.detach() * sites[i].logits));
      squares.push_back(sum_by_example(gradient.square()));
    }
    return drawn.with_elbo(total(surrogate) + gradient_only_in(-total(squares), parameters()));
  }

 private:
  Tensor control_variate(const Step& step, const Scored& relaxed) {
    Tensor features = encoder_->forward(step.batch);
    if (latent_layer_)
      features = (features + latent_layer_->forward(latent_features(step.model.latent(), relaxed.z))).relu();
    return scale_ * centred(relaxed.log_weight, *relaxed_mean_, step) + output_->forward(features).squeeze(-1);
  }

  int64_t samples_;
  Tensor log_temperature_, scale_;
  std::shared_ptr<Encoder> encoder_;
  std::shared_ptr<MovingAverage> hard_mean_, relaxed_mean_;
  std::shared_ptr<Dense> latent_layer_, output_;
};

StrategySpec rebar_spec(std::string name, std::string summary, bool reads_latent) {
  return {.name = std::move(name),
          .summary = std::move(summary),
          .options = {samples_option(1), temperature_option(0.5), baseline_width_option()},
          .make = [reads_latent](
                      Model& model, const DataShape& data,
                      const Options& options) { return std::make_shared<Rebar>(model, data, options, reads_latent); },
          .refusal = needs_discrete_latent};
}

}  // namespace

StrategySpec rebar() {
  return rebar_spec("rebar", "score-function gradient with a relaxation as its control variate",
                    /*reads_latent=*/false);
}

StrategySpec relax() { return rebar_spec("relax", "rebar with a learned control variate", /*reads_latent=*/true); }

}  // namespace lvzoo::strategies
