// The score-function gradient of the ELBO with a learned baseline b: E[(f - b) grad log q(z | x)] for the guide,
// where f = log p(x, z) - log q(z | x).
//
// reinforce  b is a moving average of f, or nothing (Williams 1992).
// nvil       Each layer has a signal of its own, made of the terms that it can affect, and a baseline that is a
//            moving average plus a network of the layer below. The result is divided by its running standard
//            deviation when that exceeds 1 (Mnih and Gregor 2014).
#include <lvzoo/core/error.h>
#include <lvzoo/inference/guides/encoders.h>
#include <lvzoo/inference/score_function/moving_average.h>
#include <lvzoo/inference/strategies.h>

namespace lvzoo::strategies {
namespace {

class Reinforce : public Strategy {
 public:
  explicit Reinforce(const Options& options) : samples_(options.integer("samples")) {
    if (options.text("baseline") == "moving")
      baseline_ = register_module("baseline", std::make_shared<MovingAverage>());
  }

  Objective objective(const Step& step) override {
    const Scored drawn = draw_and_score(step, samples_);
    const Tensor signal = drawn.log_weight.detach();
    return drawn.with_elbo(drawn.log_p.addcmul(baseline_ ? centred(signal, *baseline_, step) : signal, drawn.log_q));
  }

 private:
  int64_t samples_;
  std::shared_ptr<MovingAverage> baseline_;
};

class LayerBaseline : public torch::nn::Module {
 public:
  explicit LayerBaseline(std::shared_ptr<Encoder> encoder)
      : encoder_(register_module("encoder", std::move(encoder))),
        output_(register_module("output", std::make_shared<Dense>(encoder_->outputs(), 1, 0))),
        mean_(register_module("mean", std::make_shared<MovingAverage>())),
        variance_(register_module("variance", std::make_shared<MovingAverage>())),
        residual_variance_(register_module("residual_variance", std::make_shared<MovingAverage>())) {}

  // The layer's part of the surrogate: its score-function term, less the baseline's squared error.
  Tensor surrogate(const Tensor& signal, const Tensor& log_q, const Batch& below, const Step& step) {
    const Tensor target = centred(signal, *mean_, step);
    // The network predicts in units of the signal's spread, so one learning rate suits all data.
    const Tensor spread = deviation(*variance_, target);
    const Tensor error = target / spread - output_->forward(encoder_->forward(below)).view({-1, signal.size(1)});
    const Tensor residual = error.detach() * spread;
    const Tensor scale = deviation(*residual_variance_, residual);
    return (step.rescale ? residual / scale : residual) * log_q - error.square();
  }

 private:
  static Tensor deviation(MovingAverage& variance, const Tensor& values) {
    const Tensor squares = values.square();
    Tensor result = variance.value_or(squares.mean()).sqrt().clamp_min(1);
    variance.update(squares);
    return result;
  }

  std::shared_ptr<Encoder> encoder_;
  std::shared_ptr<Dense> output_;
  std::shared_ptr<MovingAverage> mean_, variance_, residual_variance_;
};

class Nvil : public Strategy {
 public:
  Nvil(const Model& model, const DataShape& data, const Options& options) : samples_(options.integer("samples")) {
    const int64_t width = options.integer("baseline-hidden");
    add(shallow_encoder(data, width));
    for (size_t l = 1; l < model.latent().layers(); ++l) {
      add(shallow_encoder(DataShape::bits(model.latent().sizes[l - 1]), width));
    }
  }

  Objective objective(const Step& step) override {
    const Scored drawn = draw_and_score(step, samples_);
    if (std::min(drawn.model_terms.size(), drawn.guide_terms.size()) < baselines_.size()) {
      throw ContractError("nvil needs the model's log_prior and the guide's log_prob to give a term for each layer");
    }
    Tensor surrogate = drawn.log_p;
    Tensor signal = drawn.log_weight.detach();
    for (size_t l = 0; l < baselines_.size(); ++l) {
      const Batch below = l == 0 ? step.batch : Batch::bits(drawn.z[l - 1].flatten(0, 1));
      surrogate = surrogate + baselines_[l]->surrogate(signal, drawn.guide_terms[l], below, step);
      // The layer above cannot change how this layer was drawn, nor how this layer explains the one below.
      signal = signal - drawn.model_terms[l].detach() + step.kl_weight * drawn.guide_terms[l].detach();
    }
    return drawn.with_elbo(surrogate);
  }

 private:
  void add(std::shared_ptr<Encoder> encoder) {
    baselines_.push_back(register_module("baseline" + std::to_string(baselines_.size()),
                                         std::make_shared<LayerBaseline>(std::move(encoder))));
  }

  int64_t samples_;
  std::vector<std::shared_ptr<LayerBaseline>> baselines_;
};

}  // namespace

StrategySpec reinforce() {
  return {.name = "reinforce",
          .summary = "score-function gradient with a moving baseline",
          .options = {samples_option(1),
                      Option::choice("baseline", {"moving", "none"}, "what is subtracted from the signal")},
          .make = from_options<Reinforce>};
}

StrategySpec nvil() {
  return {.name = "nvil",
          .summary = "score-function gradient with input-dependent baselines and layer-local signals",
          .options = {samples_option(1), baseline_width_option()},
          .make = [](Model& model, const DataShape& data, const Options& options) {
            return std::make_shared<Nvil>(model, data, options);
          }};
}

}  // namespace lvzoo::strategies
