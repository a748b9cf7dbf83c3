#pragma once

#include <lvzoo/train/run/run.h>
#include <lvzoo/train/run/splits/encoded_dataset.h>

namespace lvzoo {

using BatchSource = std::function<Batch(Random&)>;

// Batches of `examples` in random order, without end.
BatchSource endless_batches(const Run& run, const EncodedDataset& examples);
// Batches that the model dreams.
BatchSource simulated_batches(const Run& run);

// Trains `guide` to be a good proposal for the run's model, which does not change. An untrained guide over a discrete
// latent first learns from the model's dreams alone, since its own samples would all have negligible weight.
enum class GuideState { Untrained, Trained };
void fit_guide(const Run& run, Guide& guide, GuideState state, const BatchSource& batches, int64_t steps,
               Random random);

// The run with a new guide of the kind that its options describe, centred on `examples` and fitted to them for
// --refit-steps. It proposes as it is, with no refinement by the run's strategy.
Run with_fitted_guide(const Run& run, const EncodedDataset& examples);

// The same with the model's default guide and a fixed seed, so that nothing but the model and the data decide it.
Run with_standard_guide(const Run& run, const EncodedDataset& examples);

}  // namespace lvzoo
