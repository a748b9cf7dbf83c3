#include <lvzoo/core/optimizers/optimizer.h>
#include <lvzoo/core/training_mode.h>
#include <lvzoo/inference/strategies.h>
#include <lvzoo/train/config/settings.h>
#include <lvzoo/train/scoring/fit_guide.h>

namespace lvzoo {
namespace {

constexpr int64_t kBatchSize = 32;

Options model_defaults(const Run& run) {
  return run.setup.model.defaults ? run.setup.model.defaults(run.setup.options) : Options();
}

// The rate belongs to the model and not to the run, so that every strategy is judged by the same procedure. A model
// of many bits needs a low rate for its own weights, which would leave a guide far from fitted.
double fitting_rate(const Run& run) {
  constexpr double kLowestRateForBits = 0.01;
  const Setup suited{.options = completed(model_defaults(run), training_options()), .guide_families = {}};
  return std::max(2 * suited.guide_learning_rate(), run.model->latent().is_binary() ? kLowestRateForBits : 0);
}

}  // namespace

BatchSource endless_batches(const Run& run, const EncodedDataset& examples) {
  return [&run, &examples, plan = std::vector<Rows>()](Random& random) mutable {
    if (plan.empty()) plan = examples.epoch(kBatchSize, *run.model, /*guided=*/true, &random);
    const bool dynamic = run.settings->reading.binarize == Binarization::Dynamic;
    Batch batch = examples.batch(plan.back(), run.model->tensor_options(), dynamic ? &random : nullptr);
    plan.pop_back();
    return batch;
  };
}

BatchSource simulated_batches(const Run& run) {
  return [&run](Random& random) { return run.model->simulate(kBatchSize, random, {.max_length = 30}).batch; };
}

void fit_guide(const Run& run, Guide& guide, GuideState state, const BatchSource& batches, int64_t steps,
               Random random) {
  const torch::AutoGradMode with_graph(true);
  const auto fitter = strategies::proposal_fitter(*run.model, state == GuideState::Untrained ? steps / 3 : 0);
  const TrainingMode mode(&guide);
  const double first_rate = fitting_rate(run);
  Optimizer optimizer(named_tensors(guide, ""), {});
  for (int64_t step = 0; step < steps; ++step) {
    Batch batch = batches(random);
    batch.dropout.seed = random.fork("dropout", step).next();
    const Objective objective = fitter->objective({*run.model, &guide, batch, random, step});
    const double rate = first_rate * static_cast<double>(steps - step) / static_cast<double>(steps);
    optimizer.ascend(gradients_of(objective.surrogate, optimizer.parameters()), rate);
  }
}

Run with_fitted_guide(const Run& run, const EncodedDataset& examples) {
  Run fitted = run;
  fitted.guide = run.fresh_guide();
  fitted.guide->centre_on(examples.shape());
  fitted.strategy = strategies::proposal_fitter(*run.model, 0);
  fit_guide(run, *fitted.guide, GuideState::Untrained, endless_batches(run, examples),
            run.settings->scoring.refit_steps, run.random("refit"));
  return fitted;
}

Run with_standard_guide(const Run& run, const EncodedDataset& examples) {
  Run standard = run;
  standard.setup.options =
      run.setup.options.with(completed(model_defaults(run), guide_options(run.setup.guide_families)))
          .with({{"seed", "0"}});
  if (has_own_encoder(run.setup.options)) standard.setup.options = run.setup.options.with({{"seed", "0"}});
  standard = with_fitted_guide(standard, examples);
  standard.setup = run.setup;
  return standard;
}

}  // namespace lvzoo
