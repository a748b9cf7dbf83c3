#include <lvzoo/core/error.h>
#include <lvzoo/models/chains/chain_model.h>
#include <lvzoo/train/queries/answers.h>
#include <lvzoo/train/queries/predictions.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

Named<double> by_name(const std::vector<std::string>& names, const double* values) {
  Named<double> named;
  named.reserve(names.size());
  for (const std::string& name : names) named.emplace_back(name, *values++);
  return named;
}

// `expected` is laid out as one row of Emission::means.
void add_expectation(const Run& run, const Tensor& expected, Prediction& prediction) {
  const DataShape& data = run.model->data();
  const Names& names = run.vocabulary.names;
  const double* values = expected.data_ptr<double>();
  if (has_vocabulary(data.modality)) {
    prediction.words = by_name(run.vocabulary.words(), values);
  } else if (data.values() == ValueKind::Class) {
    const std::vector<std::string> columns = names.column_titles(data.size);
    for (int64_t i = 0; i < data.size; ++i)
      prediction.levels.emplace_back(columns[i], by_name(names.levels[i], values + i * expected.numel() / data.size));
  } else {
    prediction.mean = expected;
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
                  const std::function<void(const Prediction&)>& emit) {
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
      Prediction prediction{origin_of(examples.data(), row)};
      if (!std::isnan(state.front()) && !examples.data().source.is_empty_text(row)) {
        prediction.state = states[i];
        if (!run.vocabulary.names.labels.empty())
          prediction.label = run.vocabulary.names.title_of(std::ranges::max_element(state) - state.begin());
        if (width > 0) add_expectation(run, expected[i], prediction);
      }
      emit(prediction);
    }
  }
}

}  // namespace lvzoo
