// The belief net one unit at a time: each unit's conditional, and a lower bound under independent units.
#include <lvzoo/models/belief_nets/sbn.h>
#include <lvzoo/models/distributions/bernoulli.h>
#include <lvzoo/models/kernels/kernels.h>

namespace lvzoo {
namespace {

// log E[exp(tilt * a)] for activations a = bias + weight . s, where parent s_j is on with probability
// sigmoid(logits_j), apart by parent. Shapes: tilt [B, n], weight [n, m], logits [B, m]; the result is [B, n, m].
Tensor log_moments(const Tensor& tilt, const Tensor& weight, const Tensor& logits) {
  const Tensor on = logits.unsqueeze(1);
  return torch::softplus(on + tilt.unsqueeze(2) * weight) - torch::softplus(on);
}

// Saul, Jaakkola and Jordan 1996. The expected log-normalizer of a unit has no closed form, but for any xi
//   E softplus(a) <= xi E[a] + log(E exp(-xi a) + E exp((1 - xi) a)).
// Every unit has its own xi for every example.
class SaulBound : public FactorizedBound {
 public:
  SaulBound(const Sbn& net, Tensor x) : layers_(net.layers()), x_(std::move(x)), logits_(layers_.size()) {
    for (size_t l = 0; l < layers_.size(); ++l) {
      xi_.push_back(torch::full({x_.size(0), layers_[l]->bias.size(0)}, 0.5, x_.options()));
      if (l > 0) logits_[l] = torch::zeros_like(xi_.back());
    }
  }

  void sweep() override {
    const torch::NoGradGuard no_gradient;
    for (size_t l = 0; l < layers_.size(); ++l) tighten(l);
    for (size_t l = 1; l < layers_.size(); ++l) update_means(l);
  }

  Tensor value() const override {
    Terms terms;
    for (size_t l = 0; l < layers_.size(); ++l) {
      const Inputs in = inputs(l);
      terms.push_back((means(l) * in.mean() - in.normalizer_bound(xi_[l])).sum(1));
      if (l > 0) terms.push_back(-Bernoulli(logits_[l]).log_density(means(l)));
    }
    return total(terms);
  }

 private:
  // What feeds a layer: its uncertain parents, those above and then its own, and a bias that holds the rest.
  struct Inputs {
    Tensor bias, weight, logits;

    Tensor mean() const { return bias + logits.sigmoid().mm(weight.t()); }
    Tensor log_moment(const Tensor& tilt) const { return tilt * bias + log_moments(tilt, weight, logits).sum(2); }
    Tensor normalizer_bound(const Tensor& xi) const {
      return xi * mean() + torch::logaddexp(log_moment(-xi), log_moment(1 - xi));
    }
  };

  // How one layer's terms depend on the means of a group of its parents, which change one by one.
  class Children {
   public:
    Children(const Inputs& in, const Tensor& xi, const Tensor& means, Tensor weight)
        : weight_(std::move(weight)),
          linear_((means - xi).mm(weight_)),
          tilts_(torch::stack({-xi, 1 - xi})),
          log_moments_(torch::stack({in.log_moment(-xi), in.log_moment(1 - xi)})) {}

    // The derivative of those terms with respect to the mean of one parent, whose logit is [B, 1].
    Tensor slope(int64_t parent, const Tensor& logit) {
      tilted_ = tilts_ * weight_.select(1, parent);
      before_ = torch::softplus(logit + tilted_) - torch::softplus(logit);
      const Tensor change =
          (log_moments_.softmax(0) * ((tilted_ - before_).exp() - (-before_).exp())).sum(torch::IntArrayRef{0, 2});
      return (linear_.select(1, parent) - change).unsqueeze(1);
    }
    // Records the new logit of the parent whose slope was last taken.
    void moved_to(const Tensor& logit) {
      log_moments_ += torch::softplus(logit + tilted_) - torch::softplus(logit) - before_;
    }

   private:
    Tensor weight_, linear_, tilts_, log_moments_, tilted_, before_;
  };

  Tensor means(size_t l) const { return l == 0 ? x_ : logits_[l].sigmoid(); }

  Inputs inputs(size_t l) const {
    const SigmoidLayer& layer = *layers_[l];
    const Tensor lateral = layer.lateral();
    Inputs in{layer.uncentred_bias(), torch::zeros({layer.bias.size(0), 0}, x_.options()), x_.narrow(1, 0, 0)};
    if (layer.weight.defined()) in = {in.bias, layer.weight, logits_[l + 1]};
    if (!lateral.defined()) return in;
    if (l == 0) return {in.bias + x_.mm(lateral.t()), in.weight, in.logits};
    return {in.bias, torch::cat({in.weight, lateral}, 1), torch::cat({in.logits, logits_[l]}, 1)};
  }

  // The bound is convex in xi. For a Gaussian activation its minimum solves xi = sigmoid(mean + (1/2 - xi) variance),
  // so one Newton step on that equation proposes a value, which is kept only where it helps.
  void tighten(size_t l) {
    const Inputs in = inputs(l);
    const Tensor on = in.logits.sigmoid();
    const Tensor variance = (on * (1 - on)).mm(in.weight.square().t());
    const Tensor target = (in.mean() + (0.5 - xi_[l]) * variance).sigmoid();
    const Tensor proposal = xi_[l] + (target - xi_[l]) / (1 + variance * target * (1 - target));
    xi_[l] = proposal.where(in.normalizer_bound(proposal) < in.normalizer_bound(xi_[l]), xi_[l]);
  }

  // Apart from the entropy, the bound is convex in any one mean, so it lies above its tangent there. Maximizing the
  // tangent plus the entropy sets the logit to the slope, and cannot lower the bound.
  void update_means(size_t l) {
    const Tensor lateral = layers_[l]->lateral();
    std::vector<Children> groups{{inputs(l - 1), xi_[l - 1], means(l - 1), layers_[l - 1]->weight}};
    if (lateral.defined()) groups.emplace_back(inputs(l), xi_[l], means(l), lateral);
    const Tensor activation = inputs(l).mean();
    for (int64_t unit = 0; unit < activation.size(1); ++unit) {
      const Tensor logit = logits_[l].narrow(1, unit, 1);
      Tensor slope = activation.narrow(1, unit, 1);
      for (Children& group : groups) slope = slope + group.slope(unit, logit);
      slope = slope.clamp(-kSurest, kSurest);
      for (Children& group : groups) group.moved_to(slope);
      if (lateral.defined()) activation.addcmul_(slope.sigmoid() - logit.sigmoid(), lateral.select(1, unit));
      logit.copy_(slope);
    }
  }

  static constexpr double kSurest = 15;
  std::vector<std::shared_ptr<SigmoidLayer>> layers_;
  Tensor x_;
  std::vector<Tensor> logits_;  // of q, by layer; the visible layer has none
  std::vector<Tensor> xi_;
};

// Lateral weights tie a layer's units to each other, which the fused sweep does not allow for.
bool has_fused_sweep(const Sbn& net) {
  const SigmoidLayer& top = *net.layers().back();
  return !top.lateral().defined() && top.bias.scalar_type() == torch::kFloat;
}

// The distribution of a sweep: p(x | z)^likelihood * p(z)^prior * exp(field . z), with no field if that is empty.
struct Tempering {
  double likelihood;
  double prior;
  std::vector<Tensor> field;
};

Latents sweep_units(const Sbn& net, const Batch& batch, Latents state, const Tempering& target, Random& random) {
  const torch::NoGradGuard no_gradient;
  net.latent().check(state, "the z given to the belief net");
  const auto& layers = net.layers();
  for (size_t l = 0; l < state.size(); ++l) {
    const Tensor units = state[l] = state[l].clone();
    const Tensor& below = l == 0 ? batch.x : state[l - 1];
    const double below_power = l == 0 ? target.likelihood : target.prior;
    const Tensor below_logits = layers[l]->logits(units, below);
    const Tensor own_logits =
        layers[l + 1]->logits(l + 1 < state.size() ? state[l + 1] : Tensor(), units).expand_as(units).clone();
    const Tensor field = target.field.empty() ? torch::zeros_like(units) : target.field[l];
    if (has_fused_sweep(net)) {
      state[l] = kernels::gibbs_sweep(units, field + target.prior * own_logits, below, below_logits, layers[l]->weight,
                                      below_power, random.uniform(units.sizes(), units.options()));
      continue;
    }
    const Tensor lateral = layers[l + 1]->lateral();
    const Tensor outgoing = layers[l]->weight.t().contiguous();
    Tensor below_score = Bernoulli(below_logits).log_density(below).unsqueeze(2);
    for (int64_t unit = 0; unit < units.size(2); ++unit) {
      // A unit flips with the odds of the flipped configuration against the present one.
      const Tensor direction = 1 - 2 * units.narrow(2, unit, 1);
      const Tensor flipped_score =
          Bernoulli(below_logits.addcmul(direction, outgoing[unit])).log_density(below).unsqueeze(2);
      Tensor log_odds = direction * (field.narrow(-1, unit, 1) + target.prior * own_logits.narrow(2, unit, 1)) +
                        below_power * (flipped_score - below_score);
      if (lateral.defined()) {
        const Tensor flipped_logits = own_logits.addcmul(direction, lateral.select(1, unit));
        log_odds +=
            target.prior *
            (Bernoulli(flipped_logits).log_density(units) - Bernoulli(own_logits).log_density(units)).unsqueeze(2);
      }
      const Tensor flips = random.bits(log_odds, log_odds.sizes());
      const Tensor change = flips * direction;
      units.narrow(2, unit, 1).add_(change);
      below_logits.addcmul_(change, outgoing[unit]);
      below_score = flipped_score.where(flips > 0, below_score);
      if (lateral.defined()) own_logits.addcmul_(change, lateral.select(1, unit));
    }
  }
  return state;
}

}  // namespace

Latents Sbn::resample(const Batch& batch, const Latents& z, double likelihood_power, Random& random) const {
  return sweep_units(*this, batch, z, {.likelihood = likelihood_power, .prior = 1}, random);
}

Latents Sbn::resample_in_field(const Batch& batch, const Latents& z, double power, const std::vector<Tensor>& field,
                               Random& random) const {
  return sweep_units(*this, batch, z, {power, power, field}, random);
}

double Sbn::sweep_cost() const {
  const bool fused = has_fused_sweep(*this) && tensor_options().device().is_cpu();
  return std::max(Blockwise::sweep_cost(), fused ? 0 : static_cast<double>(latent().units()));
}

std::unique_ptr<FactorizedBound> Sbn::factorized_bound(const Batch& batch, bool /*whole_chains*/) const {
  return std::make_unique<SaulBound>(*this, batch.x);
}

}  // namespace lvzoo
