#include <lvzoo/train/scoring/likelihood/shuffled_estimates.h>

namespace lvzoo {

double mean_width(const Tensor& widths) {
  return std::isfinite(mean_of(widths)) ? std::max(0.0, mean_of(widths)) : INFINITY;
}

ShuffledEstimates::ShuffledEstimates(const Evaluator& evaluator, const FirstEstimates& first, Random& random,
                                     Observer& observer)
    : evaluator_(evaluator),
      first_(first),
      observer_(observer),
      order_(random.permutation(std::ssize(first.rows))),
      log_prob_(first.log_prob.all().index({order()})) {}

double ShuffledEstimates::tolerance(double log_prob) const {
  constexpr double kSmallestScale = 20;  // a share of a very small nll would be lost in the check's own noise
  return evaluator_.run().settings->scoring.score_tolerance *
         std::max(kSmallestScale, size_in_no_units(log_prob, evaluator_.examples().reals_in_an_example()));
}

int64_t ShuffledEstimates::examples_for(double share, int64_t fewest, int64_t most) const {
  return std::min(size(), std::clamp<int64_t>(std::llround(share * static_cast<double>(size())), fewest, most));
}

Tensor ShuffledEstimates::measured(int64_t begin, int64_t end, int64_t chains,
                                   const std::function<Tensor(const Batch&, const Tensor& places)>& measure) const {
  constexpr int64_t kRowsAtOnce = 256;
  const Model& model = *evaluator_.run().model;
  std::map<int64_t, int64_t> place_of;
  Rows rows;
  for (int64_t place = begin; place < end; ++place) place_of[rows.emplace_back(first_.rows[order_[place]])] = place;
  PerExample values;
  std::vector<Tensor> all_places;
  for (Rows& part :
       evaluator_.examples().in_batches(rows, std::max<int64_t>(1, kRowsAtOnce / chains), model, /*guided=*/true)) {
    observer_.check_interrupt();
    const Batch batch = evaluator_.examples().batch(part, model.tensor_options());
    for (int64_t& row : part) row = place_of[row];
    values.add(measure(batch, all_places.emplace_back(torch::tensor(part))));
  }
  return values.all().index({torch::cat(all_places).argsort()});
}

}  // namespace lvzoo
