#include <lvzoo/train/fit/warm_start/seed_from_labels.h>

namespace lvzoo {
namespace {

Tensor label_indicators(const Batch& batch, const Model& model) {
  return indicators(batch.labels.clamp_min(0), model.latent().sizes.back(), model.tensor_options()) *
         (batch.labels >= 0).unsqueeze(-1);
}

std::vector<Tensor> counts_under(const Tabular& model, const Batch& batch, const Tensor& z) {
  return expected_counts(model.log_tables(),
                         [&](const std::vector<Tensor>& tables) { return model.log_joint_under(batch, z, tables); });
}

Tensor witten_bell(const Tensor& counts, const Tensor& logits) {
  const Tensor initial = logits.softmax(-1);
  const Tensor outcomes = (counts > 0.5).sum(-1, /*keepdim=*/true);
  const Tensor smoothed = counts + outcomes * (counts.dim() > 1 ? initial.mean(0) : initial);
  return smoothed.where(outcomes > 0, initial).log();
}

// The statistics of an average vector, in each class.
Tensor average_statistics(const Tabular& tabular, const Model& model, const EncodedDataset& examples) {
  const Batch batch = examples.batch(examples.spread(256), model.tensor_options());
  Tensor z = torch::ones_like(label_indicators(batch, model));
  if (z.dim() == 3) z = z * batch.mask.unsqueeze(2);
  return counts_under(tabular, batch, z)[tabular.table_logits().size()] /
         (batch.is_sequence() ? batch.lengths.sum().item<int64_t>() : batch.size());
}

}  // namespace

void seed_from_labels(Run& run, const Splits& splits, int64_t restart) {
  const auto* tabular = dynamic_cast<const Tabular*>(run.model.get());
  const Rows rows = splits.train.labelled_rows();
  if (tabular == nullptr || rows.empty()) return;
  const torch::NoGradGuard no_gradient;
  std::vector<Tensor> counts;
  for (const Rows& some : splits.train.in_batches(rows, 4096, *run.model)) {
    const Batch batch = splits.train.batch(some, run.model->tensor_options());
    const std::vector<Tensor> more = counts_under(*tabular, batch, label_indicators(batch, *run.model));
    for (size_t i = 0; i < counts.size(); ++i) counts[i] = counts[i] + more[i];
    if (counts.empty()) counts = more;
  }
  if (Emission* emission = tabular->parametric_emission(); emission != nullptr && emission->can_maximize()) {
    const Tensor average = average_statistics(*tabular, *run.model, splits.train);
    average.slice(0, splits.shape.labels).zero_();
    emission->maximize(counts[tabular->table_logits().size()] + average);
  }
  std::vector<Tensor> logits = tabular->table_logits();
  for (size_t i = 0; i < logits.size(); ++i) logits[i].copy_(witten_bell(counts[i], logits[i]));
  run.reset_strategy(splits.shape, restart);
}

}  // namespace lvzoo
