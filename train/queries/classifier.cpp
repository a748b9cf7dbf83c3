#include <lvzoo/core/error.h>
#include <lvzoo/train/queries/classifier.h>

namespace lvzoo {

Classifier::Classifier(std::shared_ptr<const Model> model)
    : model_(std::move(model)), tabular_(dynamic_cast<const Tabular*>(model_.get())) {
  constexpr double kBytesInCache = 4e6;
  if (tabular_ == nullptr || !model_->latent().is_one_category()) throw InputError("the model is not a mixture");
  const torch::NoGradGuard no_gradient;
  log_tables_ = tabular_->log_tables();
  batch_size_ = std::max<int64_t>(256, std::llround(kBytesInCache / model_->footprint(1)));
}

bool Classifier::takes_reals() const {
  const DataShape& data = model_->data();
  return data.modality == Modality{ValueKind::Real, DataLayout::Vector} && data.inputs() == 0;
}

Classified Classifier::with_room_for(int64_t rows, bool with_posterior) const {
  return {torch::empty({rows}, torch::kDouble), torch::empty({rows}, torch::kLong),
          with_posterior ? torch::empty({rows, model_->latent().units()}, torch::kDouble) : Tensor()};
}

Classified Classifier::of(const Batch& batch, bool with_posterior) const {
  const torch::NoGradGuard no_gradient;
  const auto posterior = tabular_->posterior_under(batch, log_tables_);
  const Classified found{posterior->log_partition().to(torch::kCPU, torch::kDouble), posterior->best().cpu(),
                         with_posterior ? posterior->marginals().to(torch::kCPU, torch::kDouble) : Tensor()};
  auto* classes = found.classes.data_ptr<int64_t>();
  const auto* log_prob = found.log_prob.data_ptr<double>();
  for (int64_t i = 0, rows = batch.size(); i < rows; ++i) classes[i] = std::isfinite(log_prob[i]) ? classes[i] : -1;
  return found;
}

Classified Classifier::of(const EncodedDataset& examples, bool with_posterior, Observer& observer) const {
  const Classified all = with_room_for(examples.size(), with_posterior);
  for (const Rows& rows : examples.all_in_batches(batch_size_, *model_)) {
    observer.check_interrupt();
    const Batch batch = examples.batch(rows, model_->tensor_options());
    const Classified part = of(batch, with_posterior);
    all.log_prob.index_copy_(0, batch.rows, part.log_prob);
    all.classes.index_copy_(0, batch.rows, part.classes);
    if (with_posterior) all.posterior.index_copy_(0, batch.rows, part.posterior);
  }
  if (all.log_prob.isnan().any().item<bool>()) throw Divergence("a held-out score is not a number");
  for (int64_t row = 0; row < examples.size(); ++row) {
    if (!examples.data().source.is_unanswered(row)) continue;
    all.log_prob.data_ptr<double>()[row] = NAN;
    all.classes.data_ptr<int64_t>()[row] = -1;
  }
  return all;
}

Classified Classifier::of(const Tensor& reals, bool with_posterior) const {
  TORCH_CHECK(takes_reals() && reals.is_contiguous() && reals.dim() == 2 && reals.size(1) == model_->data().size,
              "not this model's columns");
  const auto of_rows = [&](const Tensor& rows) {
    Classified found = of(Batch::vectors(rows.to(model_->tensor_options().device())), with_posterior);
    const std::span values(rows.data_ptr<double>(), rows.numel());
    for (size_t i = 0; i < values.size(); ++i) {
      if (std::abs(values[i]) > kLargestCell) found.classes.data_ptr<int64_t>()[i / rows.size(1)] = -1;
    }
    return found;
  };
  if (reals.size(0) <= batch_size_) return of_rows(reals);
  const Classified all = with_room_for(reals.size(0), with_posterior);
  for (int64_t first = 0; first < reals.size(0); first += batch_size_) {
    const auto own = [&](const Tensor& column) { return column.slice(0, first, first + batch_size_); };
    const Classified part = of_rows(own(reals));
    own(all.log_prob).copy_(part.log_prob);
    own(all.classes).copy_(part.classes);
    if (with_posterior) own(all.posterior).copy_(part.posterior);
  }
  return all;
}

}  // namespace lvzoo
