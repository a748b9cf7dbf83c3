#include <lvzoo/train/fit/remedies.h>

namespace lvzoo {

double Remedies::kl_weight(double epochs) const {
  if (!honours_kl_weight_) return 1;
  const double since_autoencoder = epochs - static_cast<double>(settings_.autoencoder_epochs);
  if (since_autoencoder < 0) return 0;
  const double rises = since_autoencoder / settings_.anneal_epochs;
  switch (settings_.kl_annealing) {
    case KlAnnealing::None:
      return 1;
    case KlAnnealing::Linear:
      return std::min(1.0, rises);
    case KlAnnealing::Cyclical:
      return std::min(1.0, std::fmod(rises, 2));
  }
  throw std::logic_error("unknown KL annealing");
}

Tensor Remedies::with_free_bits(const Objective& objective, const Step& step) const {
  const Tensor kl = settings_.free_bits > 0 && objective.q ? analytic_kl(step.model, *objective.q) : Tensor();
  if (!kl.defined()) return objective.surrogate;
  return objective.surrogate - step.kl_weight * (settings_.free_bits - kl.mean(0)).relu().sum();
}

}  // namespace lvzoo
