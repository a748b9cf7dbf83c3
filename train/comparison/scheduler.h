#pragma once

#include <lvzoo/train/comparison/data.h>
#include <lvzoo/train/loop/cluster.h>
#include <lvzoo/train/run/splits.h>

namespace lvzoo {

// Completes the runs of a comparison side by side, on the free cores of every rank.
struct Scheduler {
  const Registry& registry;
  ComparisonData& data;  // already read
  const Cluster& cluster;
  std::string command;
  Observer& observer;
  // Called with the seconds that a run took, when it finishes; never twice at once.
  std::function<void(double)> on_finished;

  // Runs that have a result are left alone. No rank returns before all the runs are finished.
  void complete(const ComparisonPlan& plan) const;
};

}  // namespace lvzoo
