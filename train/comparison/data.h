#pragma once

#include <lvzoo/train/comparison/plan.h>

namespace lvzoo {

// The splits of a comparison's rows. Each set is read once, however many rows share it.
class ComparisonData {
 public:
  // Reads them if no row has yet. That must not happen on two threads at once.
  const Splits& splits_of(const Setup& setup, Observer& observer);

 private:
  std::map<std::pair<Options::Values, std::vector<Modality>>, std::shared_ptr<const Splits>> splits_;
};

// The same for two rows if their scores compare: the same held-out examples, read through the same vocabulary, with the
// same steps left unscored for the lags.
std::string scored_data_of(const Splits& splits, const Setup& setup);

}  // namespace lvzoo
