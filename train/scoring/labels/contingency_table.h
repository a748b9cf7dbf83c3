// Counts of each pair of a cluster and a label, and the clustering scores that follow from them.
#pragma once

#include <cstdint>
#include <map>

namespace lvzoo {

class ContingencyTable {
 public:
  // A negative label is missing, and is not counted.
  void add(int64_t cluster, int64_t label);
  bool empty() const { return total_ == 0; }

  // Accuracy when each cluster takes its commonest label.
  double many_to_one() const;
  // Accuracy under the best matching that uses each cluster and each label once (Kuhn 1955).
  double one_to_one() const;
  // The harmonic mean of homogeneity and completeness (Rosenberg and Hirschberg 2007).
  double v_measure() const;

 private:
  std::map<int64_t, std::map<int64_t, int64_t>> counts_;  // by cluster, then by label
  std::map<int64_t, int64_t> labels_;
  int64_t total_ = 0;
};

}  // namespace lvzoo
