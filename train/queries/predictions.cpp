#include <lvzoo/core/error.h>
#include <lvzoo/models/chains/chain_model.h>
#include <lvzoo/models/regression.h>
#include <lvzoo/train/queries/answers.h>
#include <lvzoo/train/queries/forecasts.h>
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

// `mean` is laid out as one row of Emission::means.
void add_expectation(const Run& run, const Tensor& mean, Prediction& prediction) {
  const DataShape& data = run.model->data();
  const Names& names = run.vocabulary.names;
  const double* values = mean.data_ptr<double>();
  if (has_vocabulary(data.modality)) {
    prediction.words = by_name(run.vocabulary.words(), values);
    return;
  }
  if (data.values() != ValueKind::Class) prediction.mean = mean.view({data.size, -1}).select(1, 0).clone();
  const std::vector<std::string> columns = names.column_titles(data.size);
  for (int64_t i = 0; i < data.size; ++i) {
    if (!names.holds_classes(i)) continue;
    prediction.levels.emplace_back(columns[i], by_name(names.levels[i], values + i * mean.numel() / data.size));
    if (prediction.mean.defined()) prediction.mean[i] = NAN;
  }
}

class Forecaster {
 public:
  Forecaster(const Run& run, const ChainModel& model)
      : run_(run),
        model_(model),
        emission_(model.emission()),
        roles_(InputRoles::of(model.data(), run.setup.options)),
        random_(run.random("predict")) {
    const ChainTables tables = model.chain_tables();
    transition_ = tables.transition[0].to(torch::kDouble).softmax(1);
    expected_ =
        emission_ != nullptr ? emission_->expected_after({}) : Expected{tables.emission.to(torch::kDouble).softmax(2)};
  }

  // `last` [K] is the distribution of the sequence's last state.
  void forecast(const EncodedDataset& examples, int64_t row, const Tensor& last, int64_t steps,
                const std::function<void(const Prediction&)>& emit) {
    Context context = context_after(examples, row);
    if (roles_.latent) {
      const InputTable& table = *dynamic_cast<const Tabular&>(model_).input_table();
      transition_ = table.log_probs(table.natural_parameters(), context.inputs)[0].to(torch::kDouble).exp();
    }
    const bool is_answered = !std::isnan(*last.data_ptr<double>()) && !examples.data().source.is_unanswered(row);
    Tensor state = last.to(transition_.device()).unsqueeze(0), by_path = state;
    for (int64_t step = 1; step <= steps; ++step) {
      Prediction prediction{origin_of(examples.data(), row), step};
      if (is_answered) {
        if (roles_.lags > 0 && step > 1) by_path = extend_paths(by_path, context);
        state = state.mm(transition_);
        by_path = roles_.lags > 0 ? by_path.mm(transition_) : state;
        if (roles_.emissions || roles_.lags > 0) expected_ = emission_->expected_after(context);
        describe(state, by_path, prediction);
      }
      emit(prediction);
    }
  }

 private:
  Context context_after(const EncodedDataset& examples, int64_t row) const {
    if (model_.data().inputs() == 0 && roles_.lags == 0) return {};
    const Batch batch = examples.batch({&row, 1}, model_.tensor_options());
    const int64_t first = batch.x.size(1) - roles_.lags;
    if (first < 0 || (batch.observed.defined() && !batch.observed.slice(1, first).all().item<bool>())) {
      throw InputError(
          fmt::format("{}:{}: the sequence that begins here lacks a value among its last steps, which --lags {} needs; "
                      "leave those rows out, and give more --steps",
                      examples.data().name, examples.data().lines[row], roles_.lags));
    }
    return {batch.inputs.defined() ? batch.inputs.select(1, -1) : Tensor(), batch.x.slice(1, first).unbind(1)};
  }

  // Draws a state and a vector for each path, and returns the states' indicators.
  Tensor extend_paths(const Tensor& by_path, Context& context) {
    constexpr int64_t kPaths = 16384;
    const Tensor states = random_.category(by_path.log(), {kPaths, by_path.size(1)});
    if (context.inputs.defined()) context.inputs = context.inputs.expand({kPaths, -1});
    for (Tensor& vectors : context.past) vectors = vectors.expand({kPaths, -1});
    context.past.push_back(emission_->sample_after(context, states.argmax(1), random_, 1));
    context.past.erase(context.past.begin());
    return states;
  }

  void describe(const Tensor& state, const Tensor& by_path, Prediction& prediction) const {
    prediction.state = state[0].cpu();
    if (!run_.vocabulary.names.labels.empty())
      prediction.label = run_.vocabulary.names.title_of(state.argmax().item<int64_t>());
    if (!expected_.means.defined()) return;
    const auto average = [&](const Tensor& by_class) {
      return by_path.flatten().matmul(by_class.to(torch::kDouble).flatten(2).flatten(0, 1)) / by_path.size(0);
    };
    add_expectation(run_, average(expected_.means).cpu(), prediction);
    if (!expected_.variances.defined()) return;
    const Tensor means = expected_.means.dim() == 4 ? expected_.means.select(3, 0) : expected_.means;
    prediction.variance = average(expected_.variances + (means - average(means)).square()).cpu();
  }

  const Run& run_;
  const ChainModel& model_;
  const Emission* emission_;
  InputRoles roles_;
  Random random_;
  Tensor transition_;
  Expected expected_;
};

// The distribution of each sequence's last state, [examples, K], which is NaN for an impossible sequence. The last
// position has no future, so its marginal is the filtered one.
Tensor last_states(const Model& model, const EncodedDataset& examples, Observer& observer) {
  constexpr int64_t kBatchSize = 1024;
  Tensor states = torch::empty({examples.size(), model.latent().sizes[1]}, torch::kDouble);
  for (const Rows& rows : examples.all_in_batches(kBatchSize, model)) {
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

void predict_each(const Run& run, const EncodedDataset& examples, int64_t steps, Observer& observer,
                  const std::function<void(const Prediction&)>& emit) {
  const torch::NoGradGuard no_gradient;
  if (can_forecast_trajectories(*run.model)) return forecast_trajectories(run, examples, steps, observer, emit);
  const auto* model = dynamic_cast<const ChainModel*>(run.model.get());
  if (model == nullptr || model->latent().sizes[0] != 1)
    throw InputError(fmt::format(
        "predict needs a single Markov chain, as in hmm, a built-in state-space model, or --inputs, and {} has none",
        run.setup.model.name));
  examples.require_room(*model, 1);
  if (model->data().inputs() > 0 && (steps > 1 || InputRoles::of(model->data(), run.setup.options).emissions))
    observer.note("The inputs are taken to keep their last values.");
  Forecaster forecaster(run, *model);
  const Tensor last = last_states(*model, examples, observer);
  for (int64_t row = 0; row < examples.size(); ++row) {
    observer.check_interrupt();
    forecaster.forecast(examples, row, last[row], steps, emit);
  }
}

}  // namespace lvzoo
