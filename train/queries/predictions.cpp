#include <lvzoo/core/error.h>
#include <lvzoo/models/chains/chain_model.h>
#include <lvzoo/train/queries/answer_formats.h>
#include <lvzoo/train/queries/predictions.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

// The names are distinct, so they are appended without the search that Json makes for each key.
Json by_name(const std::vector<std::string>& names, const double* values) {
  Json::object_t object;
  object.reserve(names.size());
  for (const std::string& name : names) object.emplace_back(name, *values++);
  return object;
}

// `expected` is laid out as one row of Emission::means.
void add_expectation(const Run& run, std::span<const double> expected, Json& line) {
  const DataShape& data = run.model->data();
  const Names& names = run.vocabulary.names;
  if (has_vocabulary(data.modality)) {
    line["next"] = by_name(run.vocabulary.words(), expected.data());
  } else if (data.values() == ValueKind::Class) {
    const std::vector<std::string> columns = names.column_titles(data.size);
    for (int64_t i = 0; i < data.size; ++i)
      line["next"][columns[i]] = by_name(names.levels[i], &expected[i * expected.size() / data.size]);
  } else {
    line["mean"] = std::vector(expected.begin(), expected.end());
  }
}

// The distribution of each sequence's last state, [examples, K], which is NaN for an impossible sequence. The last
// position has no future, so its marginal is the filtered one.
Tensor last_states(const Model& model, const EncodedDataset& examples, Observer& observer) {
  constexpr int64_t kBatchSize = 1024;
  Rows all(examples.size());
  std::iota(all.begin(), all.end(), 0);
  Tensor states = torch::empty({examples.size(), model.latent().sizes[1]}, torch::kDouble);
  for (const Rows& rows : examples.in_batches(std::move(all), kBatchSize, model)) {
    observer.check_interrupt();
    Batch batch = examples.batch(rows, model.tensor_options());
    if (model.data().end) batch.lengths = batch.lengths - 1;
    const Tensor marginals = model.posterior(batch)->marginals().squeeze(1).cpu();
    states.index_copy_(0, batch.rows,
                       marginals.index({torch::arange(batch.size()), batch.lengths - 1}).to(torch::kDouble));
  }
  return states.div_(states.sum(1, /*keepdim=*/true));
}

}  // namespace

void predict_each(const Run& run, const EncodedDataset& examples, Observer& observer,
                  const std::function<void(const Json&)>& emit) {
  constexpr int64_t kValuesAtOnce = 1 << 18;
  const torch::NoGradGuard no_gradient;
  const auto* model = dynamic_cast<const ChainModel*>(run.model.get());
  if (model == nullptr || model->latent().sizes[0] != 1)
    throw InputError(fmt::format("predict needs a single Markov chain, as in hmm and neural-hmm, and this is a {}",
                                 run.setup.model.name));
  examples.require_room(*model, 1);
  const ChainTables tables = model->chain_tables();
  const Tensor transition = tables.transition[0].to(torch::kCPU, torch::kDouble).softmax(1);
  Tensor means =
      model->emission() != nullptr ? model->emission()->means() : tables.emission[0].to(torch::kDouble).softmax(1);
  means = means.defined() ? means.to(torch::kCPU, torch::kDouble).flatten(1) : transition.narrow(1, 0, 0);
  const int64_t classes = means.size(0), width = means.size(1);
  int64_t row = 0;
  for (const Tensor& last : last_states(*model, examples, observer).split(1 + kValuesAtOnce / (classes + width))) {
    observer.check_interrupt();
    const Tensor states = last.mm(transition), expected = states.mm(means);
    for (int64_t i = 0; i < states.size(0); ++i, ++row) {
      const std::span state(states.data_ptr<double>() + i * classes, classes);
      Json line = identity_json(examples.data(), row);
      line["state"] = nullptr;
      if (!std::isnan(state.front()) && !examples.data().source.is_empty_text(row)) {
        line["state"] = std::vector(state.begin(), state.end());
        if (!run.vocabulary.names.labels.empty())
          line["label"] = run.vocabulary.names.title_of(std::ranges::max_element(state) - state.begin());
        if (width > 0) add_expectation(run, std::span(expected.data_ptr<double>() + i * width, width), line);
      }
      emit(line);
    }
  }
}

}  // namespace lvzoo
