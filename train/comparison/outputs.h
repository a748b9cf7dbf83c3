// From a comparison's finished runs to its summary, its page, its tables and its plots.
#pragma once

#include <lvzoo/train/comparison/plan.h>
#include <lvzoo/train/results/comparison.h>

namespace lvzoo {

// Adds to each candidate the results of its runs that have finished since the last call.
void read_finished_runs(ComparisonPlan& plan);

class Reporter {
 public:
  Reporter(const Registry& registry, ComparisonPlan& plan, std::string command)
      : registry_(registry), plan_(plan), command_(std::move(command)) {}

  // The examples with which to draw what a row's model learned, or null to leave that out.
  using Shown = std::function<const EncodedDataset*(const Candidate&)>;
  // Writes every file. Throws an InputError if no run has finished.
  ComparisonResult write_all(const Shown& shown);
  // While runs are left: leaves out the pictures of each model, and results.json, which scripts wait for.
  void write_interim() { write({}); }

 private:
  ComparisonResult write(const Shown& shown);
  const Curve& curve_of(const RunResult& run);

  const Registry& registry_;
  ComparisonPlan& plan_;
  std::string command_;
  std::map<std::string, Curve> curves_;  // by folder
  std::vector<std::string> plots_;       // those of the last report, whose names may change as more rows finish
};

}  // namespace lvzoo
