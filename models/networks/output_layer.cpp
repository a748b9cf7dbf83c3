#include <lvzoo/core/error.h>
#include <lvzoo/models/distributions/bernoulli.h>
#include <lvzoo/models/networks/output_layer.h>

#include <fmt/format.h>

#include <numbers>
#include <numeric>

namespace lvzoo {
namespace {

constexpr double kOutputGain = 0.5;

// Outputs that all examples share cost a matrix product, never S * B * D memory.
Tensor dot_with_examples(const Tensor& natural, const Tensor& x) {
  const bool shared = natural.dim() > 1 && natural.size(-2) == 1;
  return shared ? natural.squeeze(-2).matmul(x.t()) : (natural * x).sum(-1);
}

class BernoulliOutput : public OutputLayer {
 public:
  BernoulliOutput(int64_t inputs, const DataShape& data)
      : OutputLayer(inputs, data.size, kOutputGain, data.frequency.logit()) {}

  Tensor log_prob(const Tensor& features, const Batch& batch) const override {
    return Bernoulli(forward(features)).log_density(batch.x);
  }
  Batch sample(const Tensor& features, Random& random, double temperature) const override {
    return Batch::vectors(tempered_bits(forward(features), temperature, random));
  }
  Tensor fisher_coordinates(const Tensor& features) const override { return 2 * (forward(features) / 2).exp().atan(); }
};

class GaussianOutput : public OutputLayer {
 public:
  GaussianOutput(int64_t inputs, const DataShape& data)
      : OutputLayer(inputs, data.size, kOutputGain),
        log_scale_(register_parameter("log_scale", torch::full({data.size}, std::log(0.5)))),
        units_(register_module("units", std::make_shared<Standardizer>(data.mean, data.scale))) {}

  Tensor log_prob(const Tensor& features, const Batch& batch) const override {
    const Tensor spread = scale();
    const Tensor mean = forward(features) / spread;
    const Tensor x = units_->forward(batch) / spread;
    const Tensor log_normalizer = (spread * units_->scale() * std::sqrt(2 * std::numbers::pi)).log().sum();
    return (dot_with_examples(mean, x) - (mean.square().sum(-1) + x.square().sum(-1)) / 2 - log_normalizer)
        .to(features.dtype());
  }
  Batch sample(const Tensor& features, Random& random, double temperature) const override {
    const Tensor mean = forward(features);
    const Tensor noise = std::sqrt(temperature) * random.normal(mean.sizes(), mean.options());
    return Batch::vectors(units_->restore(mean + scale() * noise));
  }
  Tensor fisher_coordinates(const Tensor& features) const override { return forward(features) / scale(); }

 private:
  Tensor scale() const { return ((2 * log_scale_.to(torch::kDouble)).exp() + 1e-4).sqrt(); }

  Tensor log_scale_;
  std::shared_ptr<Standardizer> units_;
};

class PoissonOutput : public OutputLayer {
 public:
  PoissonOutput(int64_t inputs, const DataShape& data)
      : OutputLayer(inputs, data.size, kOutputGain, data.mean.log().to(torch::kFloat)) {}

  Tensor log_prob(const Tensor& features, const Batch& batch) const override {
    const Tensor log_rate = log_rates(features);
    return (dot_with_examples(log_rate, batch.x) - log_rate.exp().sum(-1) - (batch.x + 1).lgamma().sum(-1))
        .to(features.dtype());
  }
  Batch sample(const Tensor& features, Random& random, double temperature) const override {
    return Batch::vectors(poisson_counts(log_rates(features).exp(), temperature, random));
  }
  Tensor fisher_coordinates(const Tensor& features) const override { return 2 * (log_rates(features) / 2).exp(); }

 private:
  Tensor log_rates(const Tensor& features) const { return forward(features).to(torch::kDouble).clamp_max(40); }
};

// Each column has as many outputs as the widest has levels, and those past its own are ruled out.
class CategoricalOutput : public OutputLayer {
 public:
  CategoricalOutput(int64_t inputs, const DataShape& data)
      : OutputLayer(inputs, data.frequency.numel(), kOutputGain,
                    data.frequency.where(data.frequency > 0, 1).log().flatten()),
        offsets_(register_buffer("offsets", (data.frequency == 0) * kRuledOut)) {}

  Tensor log_prob(const Tensor& features, const Batch& batch) const override {
    const Tensor each = log_probs(features).flatten(-2);
    return dot_with_examples(each, torch::one_hot(batch.x, offsets_.size(1)).flatten(1).to(each.dtype()));
  }
  Batch sample(const Tensor& features, Random& random, double temperature) const override {
    const Tensor rows = log_probs(features).flatten(0, 1);
    const Tensor drawn =
        random.index(rows, torch::arange(rows.size(0), rows.options().dtype(torch::kLong)), temperature);
    return Batch::vectors(drawn.view({features.size(0), -1}));
  }
  Tensor fisher_coordinates(const Tensor& features) const override {
    return 2 * (log_probs(features) / 2).exp().flatten(-2);
  }

 private:
  static constexpr double kRuledOut = -1e4;

  Tensor log_probs(const Tensor& features) const {
    return (forward(features).unflatten(-1, offsets_.sizes()) + offsets_).log_softmax(-1);
  }

  Tensor offsets_;
};

// A layer for each kind of column. It has no use for weights of its own.
class MixedOutput : public OutputLayer {
 public:
  MixedOutput(int64_t inputs, const DataShape& data) : OutputLayer(inputs, 1), groups_(data.groups), width_(data.size) {
    for (Tensor* unused : {&weight, &bias}) unused->set_requires_grad(false).zero_();
    for (const DataShape& group : groups_)
      parts_.push_back(register_module(traits_of(group.values()).plural, output_layer(inputs, group)));
  }

  Tensor log_prob(const Tensor& features, const Batch& batch) const override {
    Terms terms(parts_.size());
    for (size_t i = 0; i < parts_.size(); ++i)
      terms[i] = parts_[i]->log_prob(features, batch.group(groups_[i], features.scalar_type()));
    return total(terms);
  }
  Batch sample(const Tensor& features, Random& random, double temperature) const override {
    const Tensor x = features.new_empty({features.size(0), width_}, torch::kDouble);
    for (size_t i = 0; i < parts_.size(); ++i)
      x.index_copy_(1, torch::tensor(groups_[i].places).to(x.device()),
                    parts_[i]->sample(features, random, temperature).x.to(torch::kDouble));
    return Batch::vectors(x);
  }
  Tensor fisher_coordinates(const Tensor& features) const override {
    std::vector<Tensor> each(parts_.size());
    std::ranges::transform(parts_, each.begin(),
                           [&](const auto& part) { return part->fisher_coordinates(features).to(torch::kDouble); });
    return torch::cat(each, -1);
  }

 private:
  std::vector<DataShape> groups_;
  int64_t width_;
  std::vector<std::shared_ptr<OutputLayer>> parts_;
};

}  // namespace

std::shared_ptr<OutputLayer> output_layer(int64_t inputs, const DataShape& data) {
  switch (data.values()) {
    case ValueKind::Bit:
      return std::make_shared<BernoulliOutput>(inputs, data);
    case ValueKind::Real:
      return std::make_shared<GaussianOutput>(inputs, data);
    case ValueKind::Count:
      return std::make_shared<PoissonOutput>(inputs, data);
    case ValueKind::Class:
      return std::make_shared<CategoricalOutput>(inputs, data);
    case ValueKind::Mixed:
      return std::make_shared<MixedOutput>(inputs, data);
    default:
      break;
  }
  throw ContractError("an output layer gives the columns of a vector");
}

Option output_option() {
  return Option::choice("emission", {"auto", "bernoulli", "gaussian", "poisson", "categorical"},
                        "what a column is; auto goes by its cells");
}

Options long_run_defaults(const Options& options) {
  constexpr int64_t kMostEpochsOfAShortRun = 100;
  const bool is_short = options.integer("epochs") <= kMostEpochsOfAShortRun || options.integer("steps") > 0 ||
                        options.real("max-seconds") > 0;
  if (is_short || !options.text("init").empty() || options.text("optimizer") != "adam") return {};
  // A narrow net has little room to overfit, and the decay that a wide one needs costs it 2% of its nll.
  const std::vector<int64_t> hidden = options.sizes("hidden");
  const double decay = std::min(0.1, std::accumulate(hidden.begin(), hidden.end(), 0.0) / 4000);
  return {{"kl-annealing", "linear"}, {"anneal-epochs", "10"}, {"weight-decay", fmt::to_string(decay)}};
}

}  // namespace lvzoo
