// What a mixture or an HMM settles before it trains: the sizes that are `auto`, by BIC, and on a table the best start.
#pragma once

#include <lvzoo/train/results/fit.h>
#include <lvzoo/train/run/splits/splits.h>

namespace lvzoo {

// The sizes that `auto` tries end here.
constexpr int64_t kLargestAutoSize = 22;

struct Search {
  Options decided;       // a value for each of Setup::undecided
  NamedTensors weights;  // to train from, if the starts were raced
  SearchRecord record;
};

// `run` is untrained. A strategy that takes gradient steps has its sizes chosen by `em`. Throws Paused if asked to.
Search search(const Registry& registry, const Run& run, const Splits& splits, Observer& observer);

// The best of --restarts, trained as far as the race takes it, for a setup with nothing undecided.
Run best_of_starts(const Setup& setup, const Splits& splits, Observer& observer);

}  // namespace lvzoo
