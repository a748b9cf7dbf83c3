#include <lvzoo/core/error.h>
#include <lvzoo/inference/diagnostics/posterior.h>
#include <lvzoo/train/fit/search/search.h>
#include <lvzoo/train/fit/warm_start/teacher.h>

#include <fmt/format.h>

namespace lvzoo {

Run Teacher::fit_mixture() const {
  observer_.stage("fitting a mixture to start from");
  const Options options =
      only(student_.setup.options, machine_options())
          .with({{"components", std::to_string(student_.model->latent().units())}, {"restarts", "4"}});
  return best_of_starts(resolve(registry_, "mixture", "em", options), splits_, observer_);
}

void Teacher::open() {
  if (examples_) return;
  run_ = folder() == kAuto ? fit_mixture()
                           : Run::open(registry_, folder(), {{"device", student_.settings->machine.device}});
  const Model& model = *run_->model;
  const LatentSpace& latent = student_.model->latent();
  const DataShape& data = splits_.shape;
  if (model.latent().kind != latent.kind || model.latent().sizes != latent.sizes ||
      model.data().modality != data.modality || model.data().end.has_value() != data.end.has_value() ||
      model.data().values_in(1) != data.values_in(1)) {
    throw InputError(fmt::format(
        "--init-assignments {}: its latent and its data must have the same kind and sizes as this model's", folder()));
  }
  examples_.emplace(splits_.train.data(), run_->vocabulary);
}

Latents Teacher::assignments(const Batch& batch) {
  const torch::NoGradGuard no_gradient;
  open();
  const Model& model = *run_->model;
  const Batch own =
      examples_->batch({batch.rows.data_ptr<int64_t>(), static_cast<size_t>(batch.size())}, model.tensor_options());
  Random random = run_->random("assignments");
  const auto q = model.exact_is_affordable() ? nullptr : run_->proposal(own, random);
  return model.latent().from_point(infer(model, own, q.get(), random).latent, student_.model->tensor_options());
}

void Teacher::check() {
  constexpr int64_t kExamplesTried = 32;
  if (student_.strategy->is_closed_form()) {
    throw InputError(fmt::format("--init-assignments takes gradient steps, and {} takes none here; use --init",
                                 student_.setup.inference));
  }
  if (folder() == kAuto) {
    if (!student_.model->latent().is_one_category() || has_typed_columns(splits_.shape.modality))
      throw InputError("--init-assignments auto fits a mixture, so it is for mixtures of text or of bits");
    return;
  }
  const torch::NoGradGuard no_gradient;
  const Batch batch = splits_.train.batch(splits_.train.spread(kExamplesTried), student_.model->tensor_options());
  if (!student_.model->log_joint(batch, assignments(batch)).isfinite().all().item<bool>()) {
    throw InputError(
        fmt::format("--init-assignments {}: it infers latents that are impossible under this model", folder()));
  }
}

}  // namespace lvzoo
