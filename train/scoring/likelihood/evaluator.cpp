#include <lvzoo/core/device.h>
#include <lvzoo/core/error.h>
#include <lvzoo/core/machine/memory.h>
#include <lvzoo/inference/exact/expectations.h>
#include <lvzoo/inference/likelihood/annealing.h>
#include <lvzoo/inference/particles/filter.h>
#include <lvzoo/models/distributions/categorical.h>
#include <lvzoo/train/scoring/fit_guide.h>
#include <lvzoo/train/scoring/likelihood/evaluator.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

constexpr int64_t kAnnealedAtOnce = 32, kParticlesAtOnce = 8192;

NllKind kind_for(EvaluatorChoice method, bool affords_exact, const Model& model) {
  switch (method) {
    case EvaluatorChoice::Auto:
      return affords_exact ? NllKind::Exact : is_scored_by_particles(model) ? NllKind::Particles : NllKind::Importance;
    case EvaluatorChoice::Exact:
      return NllKind::Exact;
    case EvaluatorChoice::Importance:
    case EvaluatorChoice::Refit:
      return NllKind::Importance;
    case EvaluatorChoice::Ais:
      return NllKind::Ais;
    case EvaluatorChoice::Bound:
      return NllKind::Bound;
    case EvaluatorChoice::Particles:
      return NllKind::Particles;
  }
  throw std::logic_error("unknown evaluator");
}

// The ELBO and its reconstruction term need no samples if q and the prior are each one category.
std::optional<ImportanceEstimate> summed_over_classes(const Model& model, const Distribution& q,
                                                      const Structure& posterior) {
  const auto* guessed = dynamic_cast<const Categorical*>(&q);
  const auto* exact = dynamic_cast<const Categorical*>(&posterior);
  const auto prior = guessed != nullptr && exact != nullptr ? model.prior_distribution() : nullptr;
  const Tensor from_prior = prior ? guessed->exact_kl(*prior) : Tensor();
  if (!from_prior.defined()) return std::nullopt;
  const Tensor log_prob = exact->log_partition().to(torch::kDouble);
  if (!log_prob.isfinite().all().item<bool>()) return std::nullopt;
  const Tensor elbo = log_prob - guessed->exact_kl(*exact).squeeze(-1);
  return ImportanceEstimate{.elbo = elbo, .reconstruction = elbo + from_prior.squeeze(-1)};
}

}  // namespace

bool is_scored_by_particles(const Model& model) { return !why_no_particles(model) && !move_cost(model); }

void require_room_to_score(const Run& run, const EncodedDataset& examples, EvaluatorChoice method) {
  if (const auto reason = why_no_particles(*run.model); reason && method == EvaluatorChoice::Particles)
    throw InputError(fmt::format("--evaluator particles cannot score {}: {}", run.setup.model.name, *reason));
  if (method == EvaluatorChoice::Ais && is_scored_by_particles(*run.model))
    throw InputError(fmt::format("--evaluator ais has no moves for {}; give --evaluator particles",
                                 name_of(run.model->latent().kind)));
  if (method == EvaluatorChoice::Particles || is_scored_by_particles(*run.model)) {
    const int64_t particles = run.settings->scoring.eval_samples;
    require_memory(static_cast<double>(particles) * run.model->footprint(1),
                   fmt::format("--eval-samples {}", particles));
  }
  examples.require_room(*run.model, 1);
  const int64_t steps = run.settings->scoring.ais_steps;
  require_memory(64 * static_cast<double>(steps), fmt::format("--ais-steps {}", steps));
  if (method != EvaluatorChoice::Ais) return;
  const int64_t chains = run.settings->scoring.ais_chains;
  const int64_t typical_length = std::max<int64_t>(1, examples.tokens() / examples.size());
  require_memory_on(
      run.model->tensor_options().device(),
      static_cast<double>(chains * std::min(kAnnealedAtOnce, examples.size())) * run.model->footprint(typical_length),
      fmt::format("--ais-chains {}", chains));
}

Evaluator::Evaluator(const Run& run, const EncodedDataset& examples, EvaluatorChoice method, int64_t samples,
                     bool avoids_exact)
    : run_(run),
      examples_(examples),
      affords_exact_(!avoids_exact && run.model->exact_is_affordable()),
      kind_(kind_for(method, affords_exact_, *run.model)),
      samples_(samples),
      may_anneal_(method == EvaluatorChoice::Auto),
      trained_by_(run.strategy) {
  require_room_to_score(run, examples, method);
  if (method == EvaluatorChoice::Refit || (!run.guide && (kind_ == NllKind::Importance || kind_ == NllKind::Bound)))
    run_ = with_standard_guide(run, examples);
}

int64_t Evaluator::samples() const {
  return kind_ == NllKind::Exact ? 0 : kind_ == NllKind::Ais ? run_.settings->scoring.ais_chains : samples_;
}

std::vector<Rows> Evaluator::plan(int64_t begin, int64_t end) const {
  Rows rows(end - begin);
  std::iota(rows.begin(), rows.end(), begin);
  const Modality modality = examples_.data().modality;
  const bool is_row_of_table =
      run_.model->emission() != nullptr && !run_.guide && has_typed_columns(modality) && !is_sequence(modality);
  return examples_.in_batches(std::move(rows),
                              kind_ == NllKind::Exact       ? (is_row_of_table ? 8192 : 256)
                              : kind_ == NllKind::Ais       ? kAnnealedAtOnce
                              : kind_ == NllKind::Particles ? std::clamp<int64_t>(kParticlesAtOnce / samples_, 1, 256)
                                                            : 64,
                              *run_.model, /*guided=*/run_.guide != nullptr);
}

Evaluator::Estimate Evaluator::estimate(const Rows& rows, bool with_q, Random& random) const {
  constexpr int64_t kSamplesForElboAlone = 50;
  const torch::NoGradGuard no_gradient;
  const Model& model = *run_.model;
  Estimate found{examples_.batch(rows, model.tensor_options())};
  const bool from_q = kind_ == NllKind::Importance || kind_ == NllKind::Bound;
  const bool proposes = kind_ == NllKind::Particles && !has_topics(model);
  if (from_q || with_q || proposes) found.q = run_.proposal(found.batch, random);
  if (kind_ == NllKind::Exact) found.posterior = model.posterior(found.batch);
  if (const auto summed = with_q && found.q && found.posterior ? summed_over_classes(model, *found.q, *found.posterior)
                                                               : std::nullopt) {
    found.under_q = *summed;
  } else if (found.q && (from_q || with_q)) {
    found.under_q = importance_estimate(model, found.batch, *found.q,
                                        from_q ? samples_ : std::min(samples_, kSamplesForElboAlone), random);
    if (affords_exact_ && !model.latent().is_continuous() && has_exact_elbo(model.latent(), *found.q)) {
      found.under_q.elbo = exact_elbo(model, found.batch, {[&] { return found.q; }}).to(torch::kDouble);
    }
  }

  switch (kind_) {
    case NllKind::Exact:
      found.log_prob = found.posterior->log_partition().to(torch::kDouble);
      break;
    case NllKind::Importance:
      found.log_prob = found.under_q.log_likelihood;
      break;
    case NllKind::Bound:
      if (const Tensor own = trained_by_->own_bound(model, found.batch); own.defined())
        found.under_q.elbo = own.to(torch::kDouble);
      found.log_prob = found.under_q.elbo;
      break;
    case NllKind::Particles:
      found.log_prob = particle_estimate(model, found.batch, found.q.get(), samples_, random);
      break;
    case NllKind::Ais:
      found.log_prob = annealed_estimate(model, found.batch, {run_.settings->scoring.ais_steps, samples()}, random);
      break;
  }
  return found;
}

Inferred Evaluator::infer(const Estimate& estimate, Random& random) const {
  if (estimate.posterior) return infer_exactly(run_.model->latent(), *estimate.posterior);
  if (affords_exact_ || has_topics(*run_.model)) return lvzoo::infer(*run_.model, estimate.batch, nullptr, random);
  const auto q = estimate.q ? estimate.q : run_.proposal(estimate.batch, random);
  return lvzoo::infer(*run_.model, estimate.batch, q.get(), random);
}

}  // namespace lvzoo
