#include <lvzoo/core/machine/memory.h>
#include <lvzoo/train/config/settings.h>
#include <lvzoo/train/queries/conditional.h>

namespace lvzoo {
namespace {

void describe_draws(const Tensor& x, const Names& names, Prediction& prediction) {
  std::tie(prediction.variance, prediction.mean) = torch::var_mean(x, 0, /*unbiased=*/false);
  const std::vector<std::string> columns = names.column_titles(x.size(1));
  for (int64_t column = 0; column < x.size(1); ++column) {
    if (!names.holds_classes(column)) continue;
    prediction.mean[column] = prediction.variance[column] = NAN;
    const std::vector<std::string>& levels = names.levels[column];
    const Tensor counts = x.select(1, column).to(torch::kLong).bincount({}, std::ssize(levels));
    Named<double>& shares = prediction.levels.emplace_back(columns[column], Named<double>()).second;
    for (int64_t level = 0; level < std::ssize(levels); ++level)
      shares.emplace_back(levels[level], counts[level].item<double>() / static_cast<double>(x.size(0)));
  }
}

}  // namespace

bool predicts_from_inputs(const Run& run) {
  return !run.vocabulary.names.inputs.empty() && !is_sequence(run.model->data().modality);
}

void predict_from_inputs(const Run& run, const EncodedDataset& examples, Observer& observer,
                         const std::function<void(const Prediction&)>& emit) {
  const Model& model = *run.model;
  const int64_t draws = run.settings->scoring.eval_samples;
  require_memory(static_cast<double>(draws) * model.footprint(1), fmt::format("--eval-samples {}", draws));
  for (int64_t row = 0; row < examples.size(); ++row) {
    observer.check_interrupt();
    Prediction prediction{origin_of(examples.data(), row)};
    if (!examples.data().source.is_unanswered(row)) {
      Random random = run.random("predict");  // the same for every row, so that equal inputs get equal answers
      const Tensor inputs = examples.inputs()[row].to(model.tensor_options().device()).repeat({draws, 1});
      describe_draws(model.simulate(draws, random, {.inputs = inputs}).batch.x.to(torch::kCPU, torch::kDouble),
                     run.vocabulary.names, prediction);
    }
    emit(prediction);
  }
}

}  // namespace lvzoo
