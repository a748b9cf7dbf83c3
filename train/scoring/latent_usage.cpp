#include <lvzoo/inference/diagnostics/posterior.h>
#include <lvzoo/models/gaussian/gaussian_model.h>
#include <lvzoo/train/scoring/latent_usage.h>

namespace lvzoo {

void LatentUsage::add(const Batch& batch, const Distribution* q, const Structure* posterior, Random& random) {
  constexpr int64_t kMomentSamples = 64;
  const Model& model = *run_.model;
  if (model.latent().is_proportions() || (q == nullptr && !model.latent().is_real_vector())) return;
  const Moments found = q != nullptr           ? moments(model.latent(), *q, kMomentSamples, random)
                        : posterior != nullptr ? moments(*posterior)
                                               : moments(*model.posterior(batch));
  // Each step of a trajectory counts as an example.
  const bool by_step = model.latent().is_trajectory();
  means_.add(by_step ? found.mean.index({batch.mask}) : found.mean);
  variances_.add(by_step ? found.variance.index({batch.mask}) : found.variance);
  moment_samples_ = found.samples;
}

void LatentUsage::add_to(Score& score) const {
  constexpr int64_t kExamplesCompared = 256;
  constexpr int64_t kFewestToJudge = 16;
  constexpr double kUnusedNats = 0.1;
  if (means_.empty()) return;
  const bool can_judge = examples_.size() >= kFewestToJudge;
  const Moments all{means_.all(), variances_.all(), moment_samples_};
  score.active_units = active_units(all);
  bool unused = false;
  if (const auto* gaussian = dynamic_cast<const GaussianModel*>(run_.model.get())) {
    const Gaussian prior = gaussian->prior();
    const Tensor by_dimension =
        Gaussian(all.mean, all.variance.log() / 2).kl({prior.mean().cpu(), prior.log_scale().cpu()}).mean(0);
    const Tensor listed = by_dimension.nan_to_num();
    score.kl_by_dimension.emplace(listed.data_ptr<double>(), listed.data_ptr<double>() + listed.numel());
    const auto kl = by_dimension.sum().item<double>();
    if (moment_samples_ == 0 && score.elbo) {
      score.kl = kl;
      score.reconstruction = *score.elbo + kl;
    }
    unused = kl < kUnusedNats || (score.active_units == 0 && can_judge);
  }
  // Sentences of different lengths have different latent spaces, so they have no mutual information to estimate.
  if (run_.guide && !run_.model->latent().grows_with_length()) {
    const Batch batch = examples_.batch(examples_.spread(kExamplesCompared), run_.model->tensor_options());
    Random random = run_.random("information");
    score.mutual_information = mutual_information(*run_.proposal(batch, random), random);
    unused = unused || (score.mutual_information < kUnusedNats && can_judge);
  } else if (score.kl) {
    unused = unused || score.kl < kUnusedNats;
  }
  score.collapsed = unused;
}

}  // namespace lvzoo
