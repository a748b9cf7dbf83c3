#include <lvzoo/train/scoring/labels/contingency_table.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

namespace lvzoo {
namespace {

using Matrix = std::vector<std::vector<int64_t>>;

// The largest sum of entries that takes one from each row and at most one from each column; rows <= columns.
// Rows join one at a time, each along a shortest augmenting path under the dual prices.
int64_t best_matching(const Matrix& gain) {
  constexpr int64_t kFar = std::numeric_limits<int64_t>::max() / 4;
  const size_t columns = gain.front().size();
  const size_t nobody = gain.size();
  std::vector<int64_t> row_price(gain.size());
  std::vector<int64_t> column_price(columns + 1);
  std::vector<size_t> owner(columns + 1, nobody);  // the extra column holds the row that is joining
  for (size_t joining = 0; joining < gain.size(); ++joining) {
    std::vector<int64_t> slack(columns + 1, kFar);
    std::vector<size_t> reached_from(columns + 1);
    std::vector<bool> in_tree(columns + 1);
    size_t column = columns;
    owner[column] = joining;
    while (owner[column] != nobody) {
      in_tree[column] = true;
      const size_t row = owner[column];
      size_t nearest = columns;
      for (size_t c = 0; c < columns; ++c) {
        if (in_tree[c]) continue;
        const int64_t cost = -gain[row][c] - row_price[row] - column_price[c];
        if (cost < slack[c]) std::tie(slack[c], reached_from[c]) = std::pair(cost, column);
        if (nearest == columns || slack[c] < slack[nearest]) nearest = c;
      }
      const int64_t distance = slack[nearest];
      for (size_t c = 0; c <= columns; ++c) {
        if (in_tree[c]) row_price[owner[c]] += distance;
        (in_tree[c] ? column_price[c] : slack[c]) -= distance;
      }
      column = nearest;
    }
    for (; column != columns; column = reached_from[column]) owner[column] = owner[reached_from[column]];
  }
  int64_t sum = 0;
  for (size_t c = 0; c < columns; ++c) sum += owner[c] == nobody ? 0 : gain[owner[c]][c];
  return sum;
}

}  // namespace

void ContingencyTable::add(int64_t cluster, int64_t label) {
  if (label < 0) return;
  ++counts_[cluster][label];
  ++labels_[label];
  ++total_;
}

double ContingencyTable::many_to_one() const {
  int64_t right = 0;
  for (const auto& [cluster, by_label] : counts_) {
    right += std::ranges::max_element(by_label, {}, [](const auto& item) { return item.second; })->second;
  }
  return static_cast<double>(right) / static_cast<double>(total_);
}

double ContingencyTable::one_to_one() const {
  std::map<int64_t, size_t> places;
  for (const auto& [label, count] : labels_) places.emplace(label, places.size());
  const bool by_cluster = counts_.size() <= labels_.size();
  Matrix gain(std::min(counts_.size(), labels_.size()), std::vector<int64_t>(std::max(counts_.size(), labels_.size())));
  size_t place = 0;
  for (const auto& [cluster, by_label] : counts_) {
    for (const auto& [label, count] : by_label)
      (by_cluster ? gain[place][places[label]] : gain[places[label]][place]) = count;
    ++place;
  }
  return static_cast<double>(best_matching(gain)) / static_cast<double>(total_);
}

double ContingencyTable::v_measure() const {
  const auto surprise = [&](int64_t count) {
    const double share = static_cast<double>(count) / static_cast<double>(total_);
    return -share * std::log(share);
  };
  double joint = 0;
  double apart = 0;  // H(cluster) + H(label)
  for (const auto& [label, count] : labels_) apart += surprise(count);
  for (const auto& [cluster, by_label] : counts_) {
    int64_t size = 0;
    for (const auto& [label, count] : by_label) {
      joint += surprise(count);
      size += count;
    }
    apart += surprise(size);
  }
  return apart == 0 ? 1 : std::clamp(2 * (apart - joint) / apart, 0.0, 1.0);
}

}  // namespace lvzoo
