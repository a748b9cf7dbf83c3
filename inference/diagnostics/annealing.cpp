#include <lvzoo/inference/diagnostics/annealing.h>
#include <lvzoo/models/distributions/log_space.h>
#include <lvzoo/models/support/error.h>

namespace lvzoo {
namespace {

// Step sizes adapt to these extra chains, whose weights are thrown away. A chain that tuned its own kernel would no
// longer give a bound.
constexpr int64_t kPilots = 2;

enum class Move { Blocks, BitFlips, Hamiltonian };

Move move_for(const Model& model) {
  if (dynamic_cast<const Blockwise*>(&model) != nullptr) return Move::Blocks;
  switch (model.latent().kind) {
    case LatentKind::Bits:
      return Move::BitFlips;
    case LatentKind::Gaussian:
      return Move::Hamiltonian;
    case LatentKind::Category:
    case LatentKind::Chains:
    case LatentKind::Tree:
      break;
  }
  throw InputError("--evaluator ais cannot move " + name_of(model.latent().kind) + " unless the model is Blockwise");
}

class Annealer {
 public:
  Annealer(const Model& model, const Batch& batch, Random& random)
      : model_(model),
        batch_(batch),
        random_(random),
        move_(move_for(model)),
        step_size_(torch::full({1, batch.size(), 1}, 0.3, model.tensor_options())) {}

  int64_t pilots() const { return move_ == Move::Hamiltonian ? kPilots : 0; }

  Latents from_prior(int64_t chains) {
    const LatentSpace& latent = model_.latent();
    if (latent.is_per_position()) {
      // At power 0 the chains are independent, so one sweep from anywhere is an exact draw.
      const Tensor uniform = torch::ones({chains, batch_.size(), latent.sizes[0], batch_.x.size(1), latent.sizes[1]},
                                         step_size_.options());
      return move({uniform}, 0);
    }
    Latents z = model_.checked_simulate(chains * batch_.size(), random_, {.max_length = 1}).z;
    for (Tensor& layer : z) layer = layer.view({chains, batch_.size(), -1});
    return z;
  }

  // log mean exp of the accumulated weights, along `powers`.
  Tensor run(Latents z, const std::vector<double>& powers) {
    Tensor log_weight = torch::zeros({}, step_size_.options().dtype(torch::kDouble));
    for (size_t i = 1; i < powers.size(); ++i) {
      log_weight = log_weight + (powers[i] - powers[i - 1]) * model_.log_likelihood(batch_, z).to(torch::kDouble);
      if (i + 1 < powers.size()) z = move(z, powers[i]);
    }
    return log_mean_exp(log_weight.slice(0, pilots()), 0);
  }

 private:
  Latents move(const Latents& z, double power) {
    switch (move_) {
      case Move::Blocks:
        return dynamic_cast<const Blockwise&>(model_).resample(batch_, z, power, random_);
      case Move::BitFlips:
        return flip_each_bit(z, power);
      case Move::Hamiltonian:
        return {leapfrog(z.front(), power)};
    }
    throw std::logic_error("unknown move");
  }

  Tensor log_density(const Latents& z, double power) const {
    Terms terms = model_.log_joint_terms(batch_, z);
    terms.front() = power * terms.front();
    return total(terms).unsqueeze(2);
  }

  // Gibbs for a model that offers no conditionals.
  Latents flip_each_bit(Latents z, double power) {
    Tensor present = log_density(z, power);
    for (Tensor& layer : z) {
      layer = layer.clone();
      for (const Tensor& unit : layer.split(1, 2)) {
        unit.copy_(1 - unit);
        const Tensor flipped = log_density(z, power);
        const Tensor stays_flipped = random_.bits(flipped - present, unit.sizes()) > 0;
        unit.copy_(unit.where(stays_flipped, 1 - unit));
        present = flipped.where(stays_flipped, present);
      }
    }
    return z;
  }

  std::pair<Tensor, Tensor> density_and_slope(const Tensor& z, double power) const {
    const torch::AutoGradMode with_graph(true);
    const Tensor leaf = z.detach().requires_grad_();
    const Tensor density = log_density({leaf}, power);
    return {density.detach(), torch::autograd::grad({density.sum()}, {leaf}).front()};
  }

  Tensor leapfrog(const Tensor& start, double power) {
    constexpr int kLeaps = 5;
    constexpr double kGoodAcceptance = 0.65;
    const auto kinetic = [](const Tensor& momentum) { return momentum.square().sum(2, /*keepdim=*/true) / 2; };
    auto [density, slope] = density_and_slope(start, power);
    Tensor momentum = random_.normal(start.sizes(), start.options());
    const Tensor initial = density - kinetic(momentum);
    const Tensor step = step_size_ * (0.5 + random_.uniform(density.sizes(), start.options()));
    Tensor z = start;
    for (int leap = 0; leap < kLeaps; ++leap) {
      momentum = momentum + step / 2 * slope;
      z = z + step * momentum;
      std::tie(density, slope) = density_and_slope(z, power);
      momentum = momentum + step / 2 * slope;
    }
    const Tensor acceptance = (density - kinetic(momentum) - initial).clamp_max(0).exp().nan_to_num();
    step_size_ *= (0.2 * (acceptance.narrow(0, 0, kPilots).mean(0) - kGoodAcceptance)).exp();
    return z.where(random_.uniform(density.sizes(), start.options()) < acceptance, start);
  }

  const Model& model_;
  const Batch& batch_;
  Random& random_;
  Move move_;
  Tensor step_size_;
};

// Powers from 0 to 1, closest together near 0, where the likelihood varies most.
std::vector<double> schedule(int64_t steps) {
  std::vector<double> powers;
  for (int64_t i = 0; i <= steps; ++i)
    powers.push_back(std::pow(static_cast<double>(i) / static_cast<double>(steps), 2));
  return powers;
}

}  // namespace

Tensor annealed_estimate(const Model& model, const Batch& batch, const AnnealingSettings& settings, Random& random) {
  const torch::NoGradGuard no_gradient;
  Annealer annealer(model, batch, random);
  return annealer.run(annealer.from_prior(settings.chains + annealer.pilots()), schedule(settings.steps));
}

Tensor reverse_annealed_estimate(const Model& model, const Simulation& simulation, const AnnealingSettings& settings,
                                 Random& random) {
  const torch::NoGradGuard no_gradient;
  Annealer annealer(model, simulation.batch, random);
  Latents z = simulation.z;
  for (Tensor& layer : z) layer = layer.repeat_interleave(settings.chains + annealer.pilots(), 0);
  std::vector<double> powers = schedule(settings.steps);
  std::ranges::reverse(powers);
  return -annealer.run(z, powers);
}

}  // namespace lvzoo
