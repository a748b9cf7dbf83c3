#pragma once

#include <lvzoo/train/run/splits/splits.h>

namespace lvzoo {

// Under --supervised, starts a model made of tables at the estimate from the labelled parts of the data alone, since EM
// from a random start would give the labelled classes to other clusters. Each row of a table is smoothed towards the
// initial one by as many counts as it has distinct outcomes (Witten and Bell 1991), so that unseen words go to the open
// classes. Any other emission gets one imagined average example in each labelled class.
void seed_from_labels(Run& run, const Splits& splits, int64_t restart = 0);

}  // namespace lvzoo
