#include <lvzoo/train/fit/search/fit_statistics.h>

namespace lvzoo {

bool has_fit_statistics(const Model& model) {
  return model.emission() != nullptr && dynamic_cast<const Tabular*>(&model) != nullptr;
}

int64_t free_parameters(const Model& model, int64_t free_levels) {
  const Emission& emission = *model.emission();
  int64_t count =
      emission.is_table() && free_levels > 0 ? model.latent().sizes.back() * free_levels : emission.free_parameters();
  for (const Tensor& logits : dynamic_cast<const Tabular&>(model).table_logits()) {
    if (!logits.is_same(emission.table_logits())) count += free_entries(logits);
  }
  if (const InputTable* table = dynamic_cast<const Tabular&>(model).input_table())
    count += free_entries(table->intercepts()) * table->slopes().size(-1);
  return count;
}

bool has_collapsed(const Model& model, const Tensor& sample) {
  const torch::NoGradGuard no_gradient;
  const Tensor pairs = model.emission()->degenerate();
  if (!pairs.defined() || pairs.size(0) == 0 || !sample.defined()) return false;
  const Tensor varies = sample.nan_to_num(-INFINITY).amax(0) > sample.nan_to_num(INFINITY).amin(0);
  // The column -1 stands for a combination of columns.
  return torch::constant_pad_nd(varies, {0, 1}, true).index({pairs.select(1, 1).cpu()}).any().item<bool>();
}

bool has_spurious_class(const Model& model, const std::function<Tensor()>& sizes) {
  constexpr double kNarrow = 0.1;
  constexpr int64_t kSpareRows = 5;
  const torch::NoGradGuard no_gradient;
  const Emission& emission = *model.emission();
  Tensor spread = emission.deviations();
  if (!spread.defined() || spread.size(0) == 1) return false;
  int64_t coefficients = 1;
  if (const Tensor correlations = emission.correlations(); correlations.defined()) {
    // Each column's deviation given those before it, since rows may be aligned in any direction.
    const Tensor known = correlations.nan_to_num();
    known.diagonal(0, 1, 2).fill_(1);
    coefficients = spread[0].isfinite().sum().item<int64_t>();
    spread = spread * std::get<0>(torch::linalg_cholesky_ex(known)).diagonal(0, 1, 2);
  }
  const Tensor usual = std::get<0>(spread.kthvalue(spread.size(0) / 2 + 1, 0));
  const Tensor narrow = (spread < kNarrow * usual).any(1).cpu();
  if (!narrow.any().item<bool>()) return false;
  if (const Tensor slopes = emission.slopes(); slopes.defined()) coefficients += slopes.size(-1);
  return (narrow & (sizes() < coefficients + kSpareRows)).any().item<bool>();
}

Tensor class_sizes(const Model& model, const Structure& posterior) {
  return (posterior.best().cpu().flatten() + 1)
      .bincount({}, model.latent().sizes.back() + 1)
      .slice(0, 1);  // padding is -1
}

int64_t observations_in(const Model& model, const EncodedDataset& examples) {
  return model.latent().is_per_position() ? examples.scored_tokens(model) : examples.size();
}

Assignments assign(const Model& model, const EncodedDataset& examples) {
  constexpr int64_t kBatchSize = 16384;
  const torch::NoGradGuard no_gradient;
  const int64_t classes = model.latent().sizes.back();
  const Tensor sizes = torch::zeros({classes}, torch::kLong);
  Assignments found;
  for (const Rows& rows : examples.all_in_batches(kBatchSize, model)) {
    const auto posterior = model.posterior(examples.batch(rows, model.tensor_options()));
    found.log_likelihood += posterior->log_partition().sum(torch::kDouble).item<double>();
    found.entropy += torch::special::entr(posterior->marginals()).sum(torch::kDouble).item<double>();
    sizes.add_(class_sizes(model, *posterior));
  }
  found.sizes.assign(sizes.data_ptr<int64_t>(), sizes.data_ptr<int64_t>() + classes);
  return found;
}

FitStatistics fit_statistics(const Model& model, const EncodedDataset& training, const Assignments& assignments) {
  const int64_t parameters = free_parameters(model, training.free_levels());
  const int64_t observations = observations_in(model, training);
  const double most_entropy = static_cast<double>(std::reduce(assignments.sizes.begin(), assignments.sizes.end())) *
                              std::log(assignments.sizes.size());
  return {.log_likelihood = assignments.log_likelihood,
          .free_parameters = parameters,
          .observations = observations,
          .aic = 2 * (static_cast<double>(parameters) - assignments.log_likelihood),
          .bic = bic_of(assignments.log_likelihood, parameters, observations),
          .entropy = most_entropy > 0 ? 1 - assignments.entropy / most_entropy : 1};
}

}  // namespace lvzoo
