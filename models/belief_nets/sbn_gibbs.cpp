// The belief net one unit at a time: each unit's conditional given all the others.
#include <lvzoo/core/kernels/structures/belief_net.h>
#include <lvzoo/models/belief_nets/sbn.h>
#include <lvzoo/models/distributions/bernoulli.h>

namespace lvzoo {
namespace {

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
    const Tensor below_logits = layers[l]->logits(units, below, net.shift_of(l, batch.inputs));
    const Tensor own_logits =
        layers[l + 1]
            ->logits(l + 1 < state.size() ? state[l + 1] : Tensor(), units, net.shift_of(l + 1, batch.inputs))
            .expand_as(units)
            .clone();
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

// As on a CPU whatever the device, since this sets how long annealing is, and a score must not depend on the device.
double Sbn::sweep_cost() const {
  return std::max(Blockwise::sweep_cost(), has_fused_sweep(*this) ? 0 : static_cast<double>(latent().units()));
}

}  // namespace lvzoo
