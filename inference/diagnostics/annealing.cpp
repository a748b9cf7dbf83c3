#include <lvzoo/inference/diagnostics/annealing.h>
#include <lvzoo/inference/diagnostics/posterior.h>
#include <lvzoo/models/distributions/bernoulli.h>
#include <lvzoo/models/distributions/gaussian.h>
#include <lvzoo/models/distributions/log_space.h>
#include <lvzoo/models/support/error.h>

namespace lvzoo {
namespace {

// Step sizes adapt to these extra chains, whose weights are thrown away. A chain that tuned its own kernel would no
// longer give a bound.
constexpr int64_t kPilots = 2;

enum class Move { Blocks, BitFlips, Hamiltonian };

std::optional<Move> move_for(const Model& model) {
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
  return std::nullopt;
}

class Annealer {
 public:
  Annealer(const Model& model, const Batch& batch, const Distribution* q, Random& random)
      : model_(model),
        batch_(batch),
        random_(random),
        step_size_(torch::full({1, batch.size(), 1}, 0.3, model.tensor_options())) {
    const auto move = move_for(model);
    if (!move)
      throw InputError("--evaluator ais cannot move " + name_of(model.latent().kind) +
                       " unless the model is Blockwise");
    move_ = *move;
    if (q != nullptr) start_near(*q);
  }

  int64_t pilots() const { return move_ == Move::Hamiltonian ? kPilots : 0; }

  Latents first_state(int64_t chains) {
    if (!start_) return from_prior(chains);
    return torch::split_with_sizes_copy(start_->sample(chains, random_).z.front(), model_.latent().sizes, 2);
  }

  // Takes `z` along `powers`, and returns the log-weights of the chains that are no pilots.
  Tensor run(Latents& z, const std::vector<double>& powers) {
    Tensor log_weight = torch::zeros({}, step_size_.options().dtype(torch::kDouble));
    for (size_t i = 1; i < powers.size(); ++i) {
      log_weight = log_weight + (powers[i] - powers[i - 1]) * log_ratio(z).to(torch::kDouble);
      if (i + 1 < powers.size()) z = move(z, powers[i]);
    }
    return log_weight.slice(0, pilots());
  }

  Latents move(const Latents& z, double power) {
    switch (move_) {
      case Move::Blocks:
        return sweep_blocks(z, power);
      case Move::BitFlips:
        return flip_each_bit(z, power);
      case Move::Hamiltonian:
        return {leapfrog(z.front(), power)};
    }
    throw std::logic_error("unknown move");
  }

  // For a few moves whose weights are not used, the step size has to find its scale at once.
  void adapt_quickly() { adaptation_ = 1.5; }

 private:
  void start_near(const Distribution& q) {
    constexpr int64_t kSamples = 32;
    constexpr double kLeastChance = 0.02;  // so that a q that is sure and wrong costs only a few nats a bit
    const LatentSpace& latent = model_.latent();
    if (move_ != Move::Hamiltonian && latent.kind != LatentKind::Bits) return;
    const Moments found = moments(latent, q, kSamples, random_);
    if (move_ == Move::Hamiltonian) {
      scale_ = found.variance.sqrt();
      start_ = std::make_unique<Gaussian>(found.mean, scale_.log());
    } else {
      start_logits_ = found.mean.logit(kLeastChance);
      start_ = std::make_unique<Bernoulli>(start_logits_);
    }
  }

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

  Tensor log_start(const Latents& z) const { return start_->log_prob({torch::cat(z, 2)}).front(); }

  // log p(x, z) - log start(z): the slope of the path's log-density in the power.
  Tensor log_ratio(const Latents& z) const {
    return start_ ? model_.log_joint(batch_, z) - log_start(z) : model_.log_likelihood(batch_, z);
  }

  Tensor log_density(const Latents& z, double power) const {
    Terms terms = model_.log_joint_terms(batch_, z);
    if (start_) return (power * total(terms) + (1 - power) * log_start(z)).unsqueeze(2);
    terms.front() = power * terms.front();
    return total(terms).unsqueeze(2);
  }

  Latents sweep_blocks(const Latents& z, double power) {
    const auto& blockwise = dynamic_cast<const Blockwise&>(model_);
    if (!start_) return blockwise.resample(batch_, z, power, random_);
    const std::vector<Tensor> field = ((1 - power) * start_logits_).split_with_sizes(model_.latent().sizes, 1);
    const Latents moved = blockwise.resample_in_field(batch_, z, power, field, random_);
    return moved.empty() ? flip_each_bit(z, power) : moved;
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
    Tensor step = step_size_ * (0.5 + random_.uniform(density.sizes(), start.options()));
    if (scale_.defined()) step = step * scale_;
    Tensor z = start;
    for (int leap = 0; leap < kLeaps; ++leap) {
      momentum = momentum + step / 2 * slope;
      z = z + step * momentum;
      std::tie(density, slope) = density_and_slope(z, power);
      momentum = momentum + step / 2 * slope;
    }
    const Tensor acceptance = (density - kinetic(momentum) - initial).clamp_max(0).exp().nan_to_num();
    step_size_ *= (adaptation_ * (acceptance.slice(0, 0, kPilots).mean(0) - kGoodAcceptance)).exp();
    return z.where(random_.uniform(density.sizes(), start.options()) < acceptance, start);
  }

  const Model& model_;
  const Batch& batch_;
  Random& random_;
  Move move_;
  std::unique_ptr<Distribution> start_;  // over the layers side by side; null for the prior
  Tensor start_logits_;                  // of a start over bits
  Tensor scale_;                         // of a Gaussian start, and so of each dimension's steps
  Tensor step_size_;
  double adaptation_ = 0.2;
};

// Powers from 0 to 1, closest together near 0, where the likelihood varies most.
std::vector<double> schedule(int64_t steps) {
  std::vector<double> powers;
  for (int64_t i = 0; i <= steps; ++i)
    powers.push_back(std::pow(static_cast<double>(i) / static_cast<double>(steps), 2));
  return powers;
}

// `z` is one posterior sample for each example.
Tensor anneal_back(Annealer& annealer, Latents z, const AnnealingSettings& settings) {
  for (Tensor& layer : z) layer = layer.repeat_interleave(settings.chains + annealer.pilots(), 0);
  std::vector<double> powers = schedule(settings.steps);
  std::ranges::reverse(powers);
  return -log_mean_exp(annealer.run(z, powers), 0);
}

}  // namespace

std::optional<double> move_cost(const Model& model) {
  constexpr double kLeapfrogCost = 15;
  const auto move = move_for(model);
  if (!move) return std::nullopt;
  switch (*move) {
    case Move::Blocks:
      return dynamic_cast<const Blockwise&>(model).sweep_cost();
    case Move::BitFlips:
      return model.latent().units();
    case Move::Hamiltonian:
      return kLeapfrogCost;
  }
  throw std::logic_error("unknown move");
}

Tensor annealed_estimate(const Model& model, const Batch& batch, const AnnealingSettings& settings, Random& random,
                         const Distribution* q) {
  const torch::NoGradGuard no_gradient;
  Annealer annealer(model, batch, q, random);
  Latents z = annealer.first_state(settings.chains + annealer.pilots());
  return log_mean_exp(annealer.run(z, schedule(settings.steps)), 0);
}

Tensor reverse_annealed_estimate(const Model& model, const Simulation& simulation, const AnnealingSettings& settings,
                                 Random& random) {
  const torch::NoGradGuard no_gradient;
  Annealer annealer(model, simulation.batch, nullptr, random);
  return anneal_back(annealer, simulation.z, settings);
}

Sandwich annealed_sandwich(const Model& model, const Batch& batch, const AnnealingSettings& settings, Random& random,
                           const Distribution* q) {
  const torch::NoGradGuard no_gradient;
  Annealer annealer(model, batch, q, random);
  Latents z = annealer.first_state(settings.chains + annealer.pilots());
  const Tensor log_weight = annealer.run(z, schedule(settings.steps));
  // Chosen by its weight, a chain's last state is the nearest thing to a posterior sample.
  const Tensor rows = torch::arange(batch.size(), log_weight.device());
  const Tensor chosen = random.index(log_weight.t(), rows) + annealer.pilots();
  for (Tensor& layer : z) layer = layer.index({chosen, rows}).unsqueeze(0);
  return {log_mean_exp(log_weight, 0), anneal_back(annealer, z, settings)};
}

Latents moved_towards_posterior(const Model& model, const Batch& batch, const Distribution& q, int64_t moves,
                                Random& random) {
  const torch::NoGradGuard no_gradient;
  Annealer annealer(model, batch, &q, random);
  annealer.adapt_quickly();
  Latents z = q.sample(1, random).z;
  for (int64_t move = 0; move < moves; ++move) z = annealer.move(z, 1);
  return z;
}

}  // namespace lvzoo
