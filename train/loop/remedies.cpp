#include <lvzoo/train/loop/remedies.h>

namespace lvzoo {

Remedies::Remedies(const Options& options)
    : annealing_(options.text("kl-annealing")),
      anneal_epochs_(options.real("anneal-epochs")),
      autoencoder_epochs_(options.real("autoencoder-epochs")),
      free_bits_(options.real("free-bits")),
      encoder_updates_(options.integer("encoder-updates")),
      encoder_epochs_(options.integer("encoder-epochs")),
      word_dropout_(options.has("word-dropout") ? options.real("word-dropout") : 0),
      unit_dropout_(options.has("dropout") ? options.real("dropout") : 0) {}

double Remedies::kl_weight(double epochs) const {
  if (epochs < autoencoder_epochs_) return 0;
  if (annealing_ == "none") return 1;
  const double rises = (epochs - autoencoder_epochs_) / anneal_epochs_;
  return std::min(1.0, annealing_ == "cyclical" ? std::fmod(rises, 2) : rises);
}

Tensor Remedies::with_free_bits(const Objective& objective, const Step& step) const {
  const Tensor kl = free_bits_ > 0 && objective.q ? analytic_kl(step.model, *objective.q) : Tensor();
  if (!kl.defined()) return objective.surrogate;
  return objective.surrogate - step.kl_weight * (free_bits_ - kl.mean(0)).relu().sum();
}

}  // namespace lvzoo
