// The methods of a Run on tensors.
#include <lvzoo/core/error.h>
#include <lvzoo/train/queries/answers.h>

namespace lvzoo {
namespace {

std::vector<Answer> answers_to(const Run& run, const Batch& batch, const Question& question) {
  const DataShape& shape = run.model->data();
  if (shape.inputs() > 0) throw InputError("a model with inputs answers through `infer`, on a table that holds them");
  Dataset data = dataset_of(batch, run.vocabulary, shape.modality);
  if (data.missing_values() > 0 && !run.setup.model.sums_out_missing)
    throw InputError("this model cannot sum out a missing value");
  if (data.modality != shape.modality || (!has_vocabulary(shape.modality) && data.width != shape.size))
    throw InputError("the batch is not of the kind and width that the model reads");
  std::vector<Answer> answers;
  Observer silent;
  answer_each(run, EncodedDataset(std::move(data), run.vocabulary), question, silent,
              [&](const Answer& answer) { answers.push_back(answer); });
  return answers;
}

}  // namespace

Tensor Run::log_prob(const Batch& batch) const {
  std::vector<double> values;
  for (const Answer& answer : answers_to(*this, batch, {.latent = false})) values.push_back(answer.log_prob);
  return torch::tensor(values, torch::kDouble);
}

std::vector<Tensor> Run::infer(const Batch& batch) const {
  std::vector<Tensor> latents;
  for (const Answer& answer : answers_to(*this, batch, {.log_prob = false, .marginals = false}))
    latents.push_back(answer.latent);
  return latents;
}

Batch Run::sample(int64_t count, uint64_t draw, const SimulationSettings& simulation) const {
  Random noise = random("sample", draw);
  return model->checked_simulate(count, noise, simulation).batch;
}

}  // namespace lvzoo
