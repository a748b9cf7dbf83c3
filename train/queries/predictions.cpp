#include <lvzoo/models/chains/chain_model.h>
#include <lvzoo/models/support/error.h>
#include <lvzoo/models/support/json_tensors.h>
#include <lvzoo/train/queries/answer_formats.h>
#include <lvzoo/train/queries/predictions.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

// The names are distinct, so they are appended without the search that Json makes for each key.
Json by_name(const std::vector<std::string>& names, const Tensor& values) {
  Json::object_t object;
  for (int64_t i = 0; i < std::ssize(names); ++i) object.emplace_back(names[i], values.data_ptr<double>()[i]);
  return object;
}

void add_expectation(const Run& run, const Tensor& expected, Json& line) {
  const DataShape& data = run.model->data();
  const Names& names = run.vocabulary.names;
  if (has_vocabulary(data.modality)) {
    line["next"] = by_name(run.vocabulary.words(), expected);
  } else if (data.values() == ValueKind::Class) {
    const std::vector<std::string> columns = names.column_titles(data.size);
    for (int64_t i = 0; i < data.size; ++i) line["next"][columns[i]] = by_name(names.levels[i], expected[i]);
  } else {
    line["mean"] = to_json(expected);
  }
}

// The last position has no future, so its marginal is the filtered one. Undefined for an impossible sequence.
Tensor last_state(const Model& model, Batch batch) {
  if (model.data().end) batch.lengths = batch.lengths - 1;
  const Tensor last =
      model.posterior(batch)->marginals()[0][0][batch.lengths.item<int64_t>() - 1].to(torch::kCPU, torch::kDouble);
  return last.sum().item<double>() > 0 ? last / last.sum() : Tensor();
}

}  // namespace

void predict_each(const Run& run, const EncodedDataset& examples, Observer& observer,
                  const std::function<void(const Json&)>& emit) {
  const torch::NoGradGuard no_gradient;
  const auto* model = dynamic_cast<const ChainModel*>(run.model.get());
  if (model == nullptr || model->latent().sizes[0] != 1)
    throw InputError(fmt::format("predict needs a single Markov chain, as in hmm and neural-hmm, and this is a {}",
                                 run.recipe.model.name));
  examples.require_room(*model, 1);
  const ChainTables tables = model->chain_tables();
  const Tensor transition = tables.transition[0].to(torch::kCPU, torch::kDouble).softmax(1);
  const Tensor means =
      model->emission() != nullptr ? model->emission()->means() : tables.emission[0].to(torch::kDouble).softmax(1);
  for (int64_t row = 0; row < examples.size(); ++row) {
    observer.check_interrupt();
    Json line = identity_json(examples.data(), row);
    line["state"] = nullptr;
    if (const Tensor last = last_state(*model, examples.batch({&row, 1}, model->tensor_options()));
        last.defined() && !examples.data().source.is_empty_text(row)) {
      const Tensor state = last.matmul(transition);
      line["state"] = to_json(state);
      if (!run.vocabulary.names.labels.empty())
        line["label"] = run.vocabulary.names.title_of(state.argmax().item<int64_t>());
      if (means.defined()) add_expectation(run, torch::tensordot(state, means.cpu(), {0}, {0}), line);
    }
    emit(line);
  }
}

}  // namespace lvzoo
