#include <lvzoo/train/fit/validation_pace.h>
#include <lvzoo/train/scoring/likelihood/annealed_score.h>

namespace lvzoo {
namespace {

double work_of_an_exact_score(const Model& model) {
  constexpr double kConfigurationsInAnEvaluation = 40;  // the examples of a batch share the decoder's output for each
  const LatentSpace& latent = model.latent();
  if (latent.is_combinatorial()) return std::max(1.0, latent.configurations() / kConfigurationsInAnEvaluation);
  return latent.is_one_category() && model.emission() == nullptr ? latent.configurations() : 1;
}

double work_of_training_on_an_example(const Run& run, NllKind validated_by) {
  if (!run.setup.uses_guide() && validated_by == NllKind::Exact) return 3 * work_of_an_exact_score(*run.model);
  // The guide's pass and the updates cost the same for any number of samples.
  return 4 + 1.5 * static_cast<double>(run.settings->samples.value_or(1));
}

double work_of_validation(const Run& run, const EncodedDataset& valid, const EpochRecord& last) {
  constexpr double kSamplesBeforeAnnealing = 5;
  const auto examples = static_cast<double>(valid.size());
  const NllKind kind = last.valid_nll_kind.value_or(NllKind::Exact);
  if (kind == NllKind::Exact) return examples * work_of_an_exact_score(*run.model);
  if (kind == NllKind::Ais)
    return examples * kSamplesBeforeAnnealing + work_of_annealed_validation(*run.model, valid.size());
  return examples * static_cast<double>(last.valid_samples.value_or(1));
}

}  // namespace

bool validation_is_due(const Run& run, const EncodedDataset& valid, const Progress& progress) {
  constexpr double kTrainingForEachValidation = 2;
  if (!progress.has_record_of_restart()) return true;
  const EpochRecord& last = progress.curve.back();
  const double trained = static_cast<double>(progress.examples_since_record) *
                         work_of_training_on_an_example(run, last.valid_nll_kind.value_or(NllKind::Exact));
  return trained >= kTrainingForEachValidation * work_of_validation(run, valid, last) ||
         3 * (progress.epoch + 1 - last.epoch) > last.epoch;
}

bool check_is_due(const Progress& progress) {
  const size_t rows = progress.curve.size();
  return rows < 5 || rows % (rows < 50 ? 5 : 20) == 0;
}

}  // namespace lvzoo
