// How often a run is validated. Work is counted in evaluations of log p(x, z) for one example, and never timed, so that
// a seed repeats its run.
#pragma once

#include <lvzoo/train/results/training.h>
#include <lvzoo/train/run/run.h>
#include <lvzoo/train/run/splits/encoded_dataset.h>

namespace lvzoo {

// At the end of an epoch. Validation waits until training has done twice its work since the last one, but never until
// the run is a third longer, or the best epoch could be missed by much.
bool validation_is_due(const Run& run, const EncodedDataset& valid, const Progress& progress);

// Whether the next importance estimate gets its check by MCMC, which on small data costs as much as an epoch. A guide
// changes ever more slowly.
bool check_is_due(const Progress& progress);

}  // namespace lvzoo
