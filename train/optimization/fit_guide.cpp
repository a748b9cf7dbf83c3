#include <lvzoo/inference/strategies.h>
#include <lvzoo/train/config/settings.h>
#include <lvzoo/train/optimization/fit_guide.h>
#include <lvzoo/train/optimization/optimizer.h>

namespace lvzoo {
namespace {

constexpr int64_t kBatchSize = 32;

}  // namespace

BatchSource endless_batches(const Run& run, const EncodedDataset& examples) {
  return [&run, &examples, plan = std::vector<Rows>()](Random& random) mutable {
    if (plan.empty()) plan = examples.epoch(kBatchSize, *run.model, random);
    const bool dynamic = run.settings->reading.binarize == Binarization::Dynamic;
    Batch batch = examples.batch(plan.back(), run.model->tensor_options(), dynamic ? &random : nullptr);
    plan.pop_back();
    return batch;
  };
}

BatchSource simulated_batches(const Run& run) {
  return [&run](Random& random) { return run.model->simulate(kBatchSize, random, {.max_length = 30}).batch; };
}

void fit_guide(const Run& run, const Guide& guide, const BatchSource& batches, int64_t steps, Random random) {
  const torch::AutoGradMode with_graph(true);
  const auto fitter = strategies::proposal_fitter(*run.model);
  // The rate belongs to the model and not to the run, so that every strategy is judged by the same procedure.
  const Options suited = run.recipe.model.defaults ? run.recipe.model.defaults(run.recipe.options) : Options();
  const double first_rate = 2 * (suited.has("guide-lr") ? suited.real("guide-lr")
                                 : suited.has("lr")     ? suited.real("lr")
                                                        : 0.003);
  Optimizer optimizer(named_tensors(guide, ""), {});
  for (int64_t step = 0; step < steps; ++step) {
    const Batch batch = batches(random);
    const Objective objective = fitter->objective({*run.model, &guide, batch, random, step});
    const double rate = first_rate * static_cast<double>(steps - step) / static_cast<double>(steps);
    optimizer.ascend(gradients_of(objective.surrogate, optimizer.parameters()), rate);
  }
}

Run with_refitted_guide(const Run& run, const EncodedDataset& examples) {
  Run refitted = run;
  refitted.guide = run.fresh_guide();
  refitted.strategy = strategies::proposal_fitter(*run.model);
  fit_guide(run, *refitted.guide, endless_batches(run, examples), run.settings->scoring.refit_steps,
            run.random("refit"));
  return refitted;
}

}  // namespace lvzoo
