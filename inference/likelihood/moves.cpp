#include <lvzoo/inference/likelihood/moves.h>

namespace lvzoo {
namespace {

std::pair<Tensor, Tensor> density_and_slope(const Tensor& z, const LogDensity& target) {
  const torch::AutoGradMode with_graph(true);
  const Tensor leaf = z.detach().requires_grad_();
  const Tensor density = target(leaf);
  const Tensor slope =
      density.requires_grad()
          ? torch::autograd::grad({density.sum()}, {leaf}, {}, false, false, /*allow_unused=*/true).front()
          : Tensor();
  return {density.detach(), slope.defined() ? slope : torch::zeros_like(z)};
}

Tensor acceptance_of(const Tensor& log_ratio) { return log_ratio.clamp_max(0).exp().nan_to_num(); }

// The proposal from one value of discrete variables.
class LangevinProposal {
 public:
  LangevinProposal(const Tensor& z, const Tensor& slope, int64_t classes, const Tensor& step, const Tensor& discount)
      : classes_(classes) {
    // A slope can promise far more than a change gives. Unbounded, that change would be in every proposal and have
    // them all refused, until the step was too small for anything to move.
    // One that is not a number promises nothing.
    const auto log_odds = [&](const Tensor& promise) { return (promise.nan_to_num() / 2).clamp_max(1) + step.log(); };
    if (classes == 0) {
      const Tensor direction = 1 - 2 * z;
      logits_ = direction * log_odds(discount.defined() ? direction * slope - discount : direction * slope);
    } else {
      const Tensor present = grouped(z * slope).sum(3, /*keepdim=*/true);
      logits_ = grouped((1 - z) * log_odds((grouped(slope) - present).flatten(2))).log_softmax(3);
    }
  }

  Tensor draw(Random& random) const {
    return classes_ == 0 ? random.bits(logits_, logits_.sizes()) : random.category(logits_, logits_.sizes()).flatten(2);
  }
  Tensor log_prob(const Tensor& z) const {
    return (classes_ == 0 ? z * logits_ - torch::softplus(logits_) : z * logits_.flatten(2)).sum(2, /*keepdim=*/true);
  }

 private:
  Tensor grouped(const Tensor& x) const { return x.unflatten(2, {-1, classes_}); }

  int64_t classes_;
  Tensor logits_;
};

}  // namespace

Latents single_site_sweep(const LatentSpace& space, Latents z, const std::function<Tensor(const Latents&)>& target,
                          Random& random) {
  const torch::NoGradGuard no_gradient;
  for (Tensor& layer : z) layer = layer.clone();
  if (space.classes() > 0) {
    const int64_t classes = space.sizes[1];
    const Tensor every_class = torch::eye(classes, z.front().options()).view({classes, 1, 1, classes});
    for (int64_t variable = 0; variable < space.sizes[0]; ++variable) {
      const Tensor tried = z.front().expand(sample_shape(classes, z.front())).clone();
      tried.select(3, variable).copy_(every_class);
      const Tensor logits = target({tried.flatten(0, 1)}).view({classes, tried.size(1), -1}).movedim(0, 2);
      z.front().select(2, variable).copy_(random.category(logits, logits.sizes()));
    }
    return z;
  }
  Tensor present = target(z);
  for (const Tensor& layer : z) {
    for (const Tensor& unit : layer.split(1, 2)) {
      unit.copy_(1 - unit);
      const Tensor flipped = target(z);
      const Tensor stays_flipped = random.bits(flipped - present, unit.sizes()) > 0;
      unit.copy_(unit.where(stays_flipped, 1 - unit));
      present = flipped.where(stays_flipped, present);
    }
  }
  return z;
}

Moved hamiltonian_move(const Tensor& z, const LogDensity& target, const Tensor& step, Random& random) {
  const auto kinetic = [](const Tensor& momentum) { return momentum.square().sum(2, /*keepdim=*/true) / 2; };
  auto [density, slope] = density_and_slope(z, target);
  Tensor momentum = random.normal(z.sizes(), z.options());
  const Tensor initial = density - kinetic(momentum);
  const Tensor stride = step * (0.5 + random.uniform(density.sizes(), z.options()));
  Tensor end = z;
  for (int leap = 0; leap < kLeaps; ++leap) {
    momentum = momentum + stride / 2 * slope;
    end = end + stride * momentum;
    std::tie(density, slope) = density_and_slope(end, target);
    momentum = momentum + stride / 2 * slope;
  }
  const Tensor acceptance = acceptance_of(density - kinetic(momentum) - initial);
  return {end.where(random.uniform(density.sizes(), z.options()) < acceptance, z), acceptance};
}

Tensor flip_shortfalls(const Tensor& z, const LogDensity& target) {
  constexpr int64_t kFlipsAtOnce = 8;
  const auto [density, slope] = density_and_slope(z, target);
  const Tensor direction = 1 - 2 * z;
  std::vector<Tensor> gains;
  for (const Tensor& flips : torch::eye(z.size(2), z.options()).unsqueeze(1).split(kFlipsAtOnce))
    gains.push_back(target(z + direction * flips) - density);
  return (direction * slope - torch::cat(gains).transpose(0, 2)).nan_to_num(0, 0, 0).clamp_min(0);
}

Moved langevin_move(const Tensor& z, int64_t classes, const LogDensity& target, const Tensor& step, Random& random,
                    const Tensor& discount) {
  auto [density, slope] = density_and_slope(z, target);
  Moved moved{z, torch::zeros_like(density)};
  for (int proposal = 0; proposal < kLangevinProposals; ++proposal) {
    const LangevinProposal there(moved.z, slope, classes, step, discount);
    const Tensor next = there.draw(random);
    const auto [next_density, next_slope] = density_and_slope(next, target);
    const LangevinProposal back(next, next_slope, classes, step, discount);
    const Tensor acceptance = acceptance_of(next_density - density + back.log_prob(moved.z) - there.log_prob(next));
    const Tensor accepted = random.uniform(density.sizes(), z.options()) < acceptance;
    moved = {next.where(accepted, moved.z), moved.acceptance + acceptance / kLangevinProposals};
    density = next_density.where(accepted, density);
    slope = next_slope.where(accepted, slope);
  }
  return moved;
}

}  // namespace lvzoo
