#pragma once

#include <lvzoo/train/run/splits.h>

namespace lvzoo {

// Throws an InputError if the run's settings contradict each other, or if it cannot hold its data in memory.
void require_feasible(const Run& run, const Splits& splits, Observer& observer);

}  // namespace lvzoo
