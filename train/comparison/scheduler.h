#pragma once

#include <lvzoo/train/comparison/plan.h>
#include <lvzoo/train/loop/cluster.h>
#include <lvzoo/train/run/splits.h>

namespace lvzoo {

// Completes the runs of a comparison side by side, on the free cores of every rank.
struct Scheduler {
  const Registry& registry;
  const Splits& splits;
  const Cluster& cluster;
  std::string command;
  Observer& observer;

  // Runs that have a result are left alone. No rank returns before all the runs are finished.
  void complete(const std::vector<PlannedRun>& runs, int64_t threads_each) const;
};

}  // namespace lvzoo
