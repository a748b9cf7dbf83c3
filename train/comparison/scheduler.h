#pragma once

#include <lvzoo/train/comparison/data.h>
#include <lvzoo/train/fit/mpi/cluster.h>
#include <lvzoo/train/run/splits/splits.h>

namespace lvzoo {

// Does the work of a comparison side by side, on the free cores of every rank. No rank returns before all have done.
struct Scheduler {
  const Registry& registry;
  ComparisonData& data;  // already read
  const Cluster& cluster;
  std::string command;
  Observer& observer;
  // Called with the seconds that a run took, when it finishes; never twice at once.
  std::function<void(double)> on_finished;

  // Gives its rates to each row that awaits them.
  void search_rates(ComparisonPlan& plan) const;
  // Runs that have a result are left alone, unless they are to be annealed and were not.
  void complete(const ComparisonPlan& plan) const;
};

}  // namespace lvzoo
