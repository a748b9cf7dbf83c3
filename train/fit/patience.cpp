#include <lvzoo/train/fit/patience.h>

#include <algorithm>
#include <cmath>

namespace lvzoo {

// A smooth score can creep for ever, so in a long run tiny gains count only once they add up.
double least_gain(const TrainingSettings& settings, const Curve& earlier, const EpochRecord& record, double size) {
  // Where there is little to learn, a small share of the score is much of what can be gained.
  constexpr double kShareOfScore = 0.001, kShareOfGain = 0.01;
  const bool is_long = settings.patience_share * static_cast<double>(record.epoch) >
                       static_cast<double>(std::max(settings.patience, kUsualPatience));
  const auto first = std::ranges::find(earlier, record.restart, &EpochRecord::restart);
  if (!is_long || record.valid_accuracy || first == earlier.end()) return 0;
  const double gained = first->score(settings.criterion()) - record.score(settings.criterion());
  return std::min(kShareOfScore * size, std::max(0.0, kShareOfGain * gained));
}

bool patience_is_out(const TrainingSettings& settings, const Progress& progress, bool has_validation_data) {
  if (settings.patience == 0) return false;
  // The training objective is much noisier than a validation score.
  const int64_t patience = has_validation_data ? settings.patience : std::max(settings.patience, kUsualPatience);
  // The longer a run has taken to get here, the more slowly it gains, and the longer noise can hide that.
  const double earned = settings.patience_share * static_cast<double>(progress.epoch - progress.stale_epochs);
  // Where validations are many epochs apart, one alone could fail by chance.
  const Curve& curve = progress.curve;
  const int64_t gap = curve.size() > 1 && settings.log_every == 0 ? curve.back().epoch - curve.end()[-2].epoch : 0;
  return progress.stale_epochs >= std::max<int64_t>({patience, std::llround(earned), gap > 1 ? gap + 1 : 0});
}

}  // namespace lvzoo
