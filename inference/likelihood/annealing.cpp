#include <lvzoo/core/error.h>
#include <lvzoo/core/log_space.h>
#include <lvzoo/inference/diagnostics/posterior.h>
#include <lvzoo/inference/guides/product.h>
#include <lvzoo/inference/likelihood/annealing.h>
#include <lvzoo/inference/likelihood/moves.h>
#include <lvzoo/models/distributions/bernoulli.h>
#include <lvzoo/models/distributions/categorical.h>
#include <lvzoo/models/distributions/gaussian.h>
#include <lvzoo/models/grammars/grammar_model.h>

namespace lvzoo {
namespace {

// The parts of a product take turns, each with a Langevin or a Hamiltonian move.
enum class Move { Blocks, BitFlips, Langevin, Hamiltonian, Parts };

// In evaluations of log p(x, z), of which a gradient costs about three.
constexpr int kLangevinCost = 3 * kLangevinProposals;
constexpr int kHamiltonianCost = 3 * kLeaps;

std::optional<Move> move_for(const Model& model) {
  if (dynamic_cast<const Blockwise*>(&model) != nullptr) return Move::Blocks;
  const LatentSpace& latent = model.latent();
  if (latent.is_product()) return Move::Parts;
  if (latent.is_combinatorial())
    return latent.is_binary() && latent.units() <= kLangevinCost ? Move::BitFlips : Move::Langevin;
  return latent.is_real_vector() ? std::optional(Move::Hamiltonian) : std::nullopt;
}

std::vector<LatentSpace> parts_of(const LatentSpace& latent) {
  return latent.is_product() ? latent.parts : std::vector{latent};
}

class Annealer {
 public:
  Annealer(const Model& model, const Batch& batch, const Distribution* q, Random& random)
      : model_(model), batch_(batch), random_(random), options_(model.tensor_options()) {
    int64_t first = 0;
    for (const LatentSpace& part : parts_of(model.latent())) {
      parts_.push_back(
          {part, std::exchange(first, first + part.units()), torch::full({1, batch.size(), 1}, 0.3, options_)});
    }
    const auto move = move_for(model);
    if (!move)
      throw InputError("--evaluator ais cannot move " + name_of(model.latent().kind) +
                       " unless the model is Blockwise");
    move_ = *move;
    if (q != nullptr) start_near(*q);
  }

  // Step sizes adapt to these extra chains, whose weights are thrown away. A chain that tuned its own kernel would no
  // longer give a bound. A Langevin move makes several proposals, so one pilot tells enough.
  int64_t pilots() const {
    if (move_ == Move::Blocks || move_ == Move::BitFlips) return 0;
    return move_ == Move::Langevin ? 1 : 2;
  }

  Latents first_state(int64_t chains) {
    if (!start_) return from_prior(chains);
    const Tensor units = as_units(start_->sample(chains, random_).z);
    if (move_ == Move::Langevin && model_.latent().is_binary()) {
      // From a pilot, like the step size.
      shortfalls_ = flip_shortfalls(units.narrow(0, 0, 1),
                                    [&](const Tensor& at) { return log_density(model_.latent().from_units(at), 1); });
    }
    return model_.latent().from_units(units);
  }

  // Takes `z` along `powers`, and returns the log-weights of the chains that are no pilots.
  Tensor run(Latents& z, const std::vector<double>& powers, const std::function<void()>& after_step) {
    Tensor log_weight = torch::zeros({}, options_.dtype(torch::kDouble));
    for (size_t i = 1; i < powers.size(); ++i) {
      log_weight = log_weight + (powers[i] - powers[i - 1]) * log_ratio(z).to(torch::kDouble);
      if (i + 1 < powers.size()) z = move(z, powers[i]);
      if (after_step) after_step();
    }
    return log_weight.slice(0, pilots());
  }

  Latents move(const Latents& z, double power) {
    switch (move_) {
      case Move::Blocks:
        return sweep_blocks(z, power);
      case Move::BitFlips:
        return flip_each_bit(z, power);
      case Move::Langevin:
      case Move::Hamiltonian:
      case Move::Parts:
        return follow_gradients(z, power);
    }
    throw std::logic_error("unknown move");
  }

  // For a few moves whose weights are not used, the step size has to find its scale at once.
  void adapt_quickly() { adaptation_ = 1.5; }

 private:
  // A stretch of the latent's units that one gradient move takes together.
  struct Part {
    LatentSpace latent;
    int64_t first;
    Tensor step_size;
    Tensor scale;  // of a Gaussian start, and so of each dimension's steps
  };

  // The parameters [B, n] of an independent start with these moments.
  static Tensor start_of(Part& part, const Moments& all) {
    constexpr double kLeastChance = 0.02;  // so that a q that is sure and wrong costs only a few nats a bit
    const Tensor mean = all.mean.narrow(1, part.first, part.latent.units());
    if (part.latent.is_binary()) return mean.logit(kLeastChance);
    if (!part.latent.is_continuous()) return (mean + kLeastChance / static_cast<double>(part.latent.classes())).log();
    part.scale = all.variance.narrow(1, part.first, part.latent.units()).sqrt();
    return torch::cat({mean, part.scale.log()}, 1);
  }

  void start_near(const Distribution& q) {
    constexpr int64_t kSamples = 32;
    const LatentSpace& latent = model_.latent();
    if (move_ == Move::Blocks && !latent.is_binary()) return;
    const Moments found = moments(latent, q, kSamples, random_);
    std::vector<Tensor> each(parts_.size());
    std::vector<LatentSpace> one_layer(parts_.size());
    for (size_t i = 0; i < parts_.size(); ++i) {
      each[i] = start_of(parts_[i], found);
      one_layer[i] = parts_[i].latent;
      if (one_layer[i].is_binary()) one_layer[i].sizes = {one_layer[i].units()};
    }
    start_parameters_ = torch::cat(each, 1);
    start_ = default_family(latent.is_product() ? LatentSpace::product(one_layer) : one_layer.front())
                 ->distribution(batch_, start_parameters_);
  }

  Latents from_prior(int64_t chains) {
    const LatentSpace& latent = model_.latent();
    if (latent.is_per_position()) {
      // At power 0 the chains are independent, so one sweep from anywhere is an exact draw.
      const Tensor uniform =
          torch::ones({chains, batch_.size(), latent.sizes[0], batch_.x.size(1), latent.sizes[1]}, options_);
      return move({uniform}, 0);
    }
    // A grammar's simulations are those that fit the length, so their latents are not the prior's.
    const auto prior = is_grammar(model_) ? model_.prior_distribution() : nullptr;
    if (prior) return {prior->sample(chains * batch_.size(), random_).z.front().view({chains, batch_.size(), -1})};
    SimulationSettings settings{.max_length = 1};
    if (model_.latent().is_combinatorial() && batch_.inputs.defined())
      settings.inputs = torch::cat(std::vector(chains, batch_.inputs));
    Latents z = model_.checked_simulate(chains * batch_.size(), random_, settings).z;
    for (Tensor& layer : z) layer = layer.squeeze(0).unflatten(0, {chains, batch_.size()});
    // One category was drawn at the means of any inputs, and one sweep makes it an exact draw.
    return model_.latent().is_one_category() && model_.data().inputs() > 0 ? move(z, 0) : z;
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
    const std::vector<Tensor> field = ((1 - power) * start_parameters_).split_with_sizes(model_.latent().sizes, 1);
    const Latents moved = blockwise.resample_in_field(batch_, z, power, field, random_);
    return moved.empty() ? flip_each_bit(z, power) : moved;
  }

  Latents flip_each_bit(const Latents& z, double power) {
    return single_site_sweep(model_.latent(), z, [&](const Latents& at) { return log_density(at, power); }, random_);
  }

  Latents follow_gradients(const Latents& z, double power) {
    Tensor units = as_units(z);
    for (Part& part : parts_) units = follow_gradient(part, units, power);
    return model_.latent().from_units(units);
  }

  Tensor follow_gradient(Part& part, const Tensor& units, double power) {
    constexpr double kGoodAcceptance = 0.65, kShareOfShortfalls = 0.7;
    const int64_t end = part.first + part.latent.units();
    const auto with_part = [&](const Tensor& own) {
      return parts_.size() == 1 ? own : units.slice_scatter(own, 2, part.first, end);
    };
    const LogDensity target = [&](const Tensor& own) {
      return log_density(model_.latent().from_units(with_part(own)), power);
    };
    const Tensor own = units.slice(2, part.first, end).contiguous();
    Tensor& step = part.step_size;
    const Tensor discount = shortfalls_.defined() ? kShareOfShortfalls * power * shortfalls_ : Tensor();
    const Moved moved = part.latent.is_continuous()
                            ? hamiltonian_move(own, target, part.scale.defined() ? step * part.scale : step, random_)
                            : langevin_move(own, part.latent.classes(), target, step, random_, discount);
    step *= (adaptation_ * (moved.acceptance.slice(0, 0, pilots()).mean(0) - kGoodAcceptance)).exp();
    // At odds above 1, a variable with no preference would change more often than chance, which mixes no better.
    if (!part.latent.is_continuous()) step.clamp_max_(1);
    return with_part(moved.z);
  }

  const Model& model_;
  const Batch& batch_;
  Random& random_;
  torch::TensorOptions options_;
  Move move_;
  std::vector<Part> parts_;
  std::shared_ptr<Distribution> start_;  // over the layers side by side; null for the prior
  Tensor start_parameters_;
  Tensor shortfalls_;  // of bits near q; a decoder's few important bits need smaller steps than the rest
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
  return -log_mean_exp(annealer.run(z, powers, settings.after_step), 0);
}

}  // namespace

std::optional<double> move_cost(const Model& model) {
  const auto move = move_for(model);
  if (!move) return std::nullopt;
  switch (*move) {
    case Move::Blocks:
      return dynamic_cast<const Blockwise&>(model).sweep_cost();
    case Move::BitFlips:
      return model.latent().units();
    case Move::Langevin:
      return kLangevinCost;
    case Move::Hamiltonian:
      return kHamiltonianCost;
    case Move::Parts: {
      double cost = 0;
      for (const LatentSpace& part : model.latent().parts)
        cost += part.is_continuous() ? kHamiltonianCost : kLangevinCost;
      return cost;
    }
  }
  throw std::logic_error("unknown move");
}

int64_t moves_to_settle(const Model& model) {
  // Langevin moves mix so slowly that after six, the gap of a discrete VAE is still less than its true error.
  const bool has_langevin_part = std::ranges::any_of(model.latent().parts, &LatentSpace::is_combinatorial);
  return has_langevin_part || move_for(model) == Move::Langevin ? 24 : 6;
}

Tensor annealed_estimate(const Model& model, const Batch& batch, const AnnealingSettings& settings, Random& random,
                         const Distribution* q) {
  const torch::NoGradGuard no_gradient;
  Annealer annealer(model, batch, q, random);
  Latents z = annealer.first_state(settings.chains + annealer.pilots());
  return log_mean_exp(annealer.run(z, schedule(settings.steps), settings.after_step), 0);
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
  const Tensor log_weight = annealer.run(z, schedule(settings.steps), settings.after_step);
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
