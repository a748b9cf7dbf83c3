#pragma once

#include <lvzoo/train/run/encoded_dataset.h>
#include <lvzoo/train/run/run.h>

namespace lvzoo {

using BatchSource = std::function<Batch(Random&)>;

// Batches of `examples` in random order, without end.
BatchSource endless_batches(const Run& run, const EncodedDataset& examples);
// Batches that the model dreams.
BatchSource simulated_batches(const Run& run);

// Trains `guide` to be a good proposal for the run's model, which does not change.
void fit_guide(const Run& run, const Guide& guide, const BatchSource& batches, int64_t steps, Random random);

// The run with a new guide, fitted to `examples` by --refit-steps steps, that proposes unrefined.
Run with_refitted_guide(const Run& run, const EncodedDataset& examples);

}  // namespace lvzoo
