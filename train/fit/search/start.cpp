#include <lvzoo/core/log_space.h>
#include <lvzoo/inference/exact/convergence.h>
#include <lvzoo/train/fit/search/fit_statistics.h>
#include <lvzoo/train/fit/search/start.h>
#include <lvzoo/train/fit/warm_start/seed_from_labels.h>
#include <lvzoo/train/store/tensors.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

// Starts need only be told apart, and the trainer finishes the best.
Setup less_exacting(Setup setup, const FixedBatches& data) {
  constexpr double kNatsInAll = 0.01;
  if (setup.options.has("tolerance")) {
    setup.options.set("tolerance",
                      fmt::to_string(std::max(setup.options.real("tolerance"), kNatsInAll / data.observations())));
  }
  // What a sample lacks must stay possible.
  if (data.is_sample && setup.options.has("smoothing") && setup.options.real("smoothing") == 0)
    setup.options.set("smoothing", "0.001");
  return setup;
}

// k-means finds much the same clusters each time that it sees all the rows, so most starts show it only a few.
DataShape with_seed_rows(DataShape shape, const Setup& setup, int64_t index) {
  constexpr std::array kRowsForAClass{0, 3, 8, 30};
  const int64_t each = kRowsForAClass[index % kRowsForAClass.size()];
  if (each == 0 || !shape.sample.defined()) return shape;
  Rows rows = Random(setup.options.integer("seed")).fork("seed rows", index).permutation(shape.sample.size(0));
  rows.resize(std::min(std::ssize(rows), each * classes_in(setup.options, setup.model.labelled_option, shape)));
  shape.sample = shape.sample.index_select(0, torch::tensor(rows));
  return shape;
}

}  // namespace

Start::Start(const Setup& setup, const Splits& splits, const FixedBatches& data, int64_t index)
    : data_(&data),
      run_(Run::build(less_exacting(setup, data), splits.vocabulary, with_seed_rows(data.shape, setup, index), index)) {
  seed_from_labels(run_, splits, index);
  initial_weights_ = cloned(run_.weights());
}

Start::Start(const Start& earlier, const FixedBatches& data)
    : data_(&data), initial_weights_(cloned(earlier.run_.weights())) {
  DataShape unseeded = data.shape;
  unseeded.sample = Tensor();
  run_ = Run::build(earlier.run_.setup, earlier.run_.vocabulary, unseeded);
  copy_tensors(initial_weights_, run_.weights(), "a start");
  run_.reset_strategy(unseeded);
}

void Start::take_pass() {
  degenerate_.reset();
  Strategy& strategy = *run_.strategy;
  Random random = run_.random("search pass", passes());
  double total = 0;
  try {
    for (const Batch& batch : data_->batches) {
      const Objective objective = strategy.objective({*run_.model, nullptr, batch, random, steps_});
      total += objective.value.sum(torch::kDouble).item<double>();
      strategy.absorb(objective.statistics, batch.size(), steps_++);
    }
    strategy.finish_epoch();
  } catch (const c10::LinAlgError&) {
    total = NAN;
  }
  objectives_.push_back(std::isfinite(total) ? total / static_cast<double>(data_->shape.examples) : kLogZero);
  converged_ = !std::isfinite(total) || strategy.converged(objectives_);
}

double Start::objective() const {
  return objectives_.empty() ? kLogZero : objectives_.back() * static_cast<double>(data_->shape.examples);
}

double Start::last_gain() const {
  const auto earlier = std::find_if(objectives_.rbegin(), objectives_.rend(),
                                    [&](double each) { return !is_repeat(objectives_.back(), each); });
  if (earlier == objectives_.rend()) return passes() < 2 ? INFINITY : 0;
  return (objectives_.back() - *earlier) * static_cast<double>(data_->shape.examples);
}

bool Start::degenerate() const {
  if (degenerate_) return *degenerate_;
  const Model& model = *run_.model;
  const auto sizes = [&] {
    Terms each;
    for (const Batch& batch : data_->batches) each.push_back(class_sizes(model, *model.posterior(batch)));
    return total(each);
  };
  // A class that is rare in a sample may have rows enough in all the data.
  return degenerate_.emplace(failed() || has_collapsed(model, data_->shape.sample) ||
                             (!data_->is_sample && has_spurious_class(model, sizes)));
}

bool Start::failed() const { return passes() > 0 && objective() == kLogZero; }

double Start::log_likelihood() const {
  const torch::NoGradGuard no_gradient;
  if (failed()) return kLogZero;
  double total = 0;
  for (const Batch& batch : data_->batches)
    total += run_.model->posterior(batch)->log_partition().sum(torch::kDouble).item<double>();
  return total;
}

}  // namespace lvzoo
