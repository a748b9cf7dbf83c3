// Remedies for posterior collapse. They change the surrogate that is trained, and never a score that is reported.
#pragma once

#include <lvzoo/inference/strategy.h>
#include <lvzoo/train/config/settings.h>

namespace lvzoo {

class Remedies {
 public:
  // The KL weight stays at 1 for a strategy that does not honour it.
  explicit Remedies(const CollapseSettings& settings, bool honours_kl_weight = true)
      : settings_(settings), honours_kl_weight_(honours_kl_weight) {}

  // After this many epochs, fractions included: 0 during an autoencoder warm start (Li et al. 2019), and then rising
  // once (Bowman et al. 2016) or in cycles (Fu et al. 2019).
  double kl_weight(double epochs) const;
  // Steps of the guide alone to take with each joint step. The schedule is fixed, whereas He et al. (2019) step until
  // the guide converges, and stop doing so when the mutual information stops rising.
  int64_t encoder_updates(int64_t epoch) const {
    return epoch < settings_.encoder_epochs ? settings_.encoder_updates : 0;
  }
  // For a decoder that declares --dropout and --word-dropout.
  Dropout dropout(Random& random) const { return {settings_.word_dropout, settings_.unit_dropout, random.next()}; }
  // The surrogate with the batch's mean KL in each dimension counted as at least --free-bits (Kingma et al. 2016).
  Tensor with_free_bits(const Objective& objective, const Step& step) const;

 private:
  CollapseSettings settings_;
  bool honours_kl_weight_;
};

}  // namespace lvzoo
