#pragma once

#include <lvzoo/train/fit/mpi/cluster.h>
#include <lvzoo/train/run/splits/splits.h>

namespace lvzoo {

// Throws an InputError if the run's settings contradict each other, or if it cannot hold its data in memory.
void require_feasible(const Run& run, const Splits& splits, Observer& observer);

// Throws an InputError if the model is one of order, and no sequence has a second step.
void require_some_order(const Model& model, const Dataset& data);

// Throws an InputError unless all ranks have the same options and folder, and data that each can read.
void require_one_job(const Cluster& cluster, const Options& given);

}  // namespace lvzoo
