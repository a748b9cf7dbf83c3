#include "tests/support/log_space_reference.h"

namespace lvzoo::testing {
namespace {

constexpr double kNever = -std::numeric_limits<double>::infinity();

void add_in_logs(double& sum, double term) {
  if (term == kNever) return;
  sum = std::max(sum, term) + std::log1p(std::exp(-std::abs(sum - term)));
}

// A tensor in float64, with its entries by their place.
struct FlatTable {
  explicit FlatTable(const Tensor& values)
      : tensor(values.detach().to(torch::kDouble).clone(torch::MemoryFormat::Contiguous)),
        entries(tensor.data_ptr<double>()) {}
  double& operator[](int64_t place) const { return entries[place]; }

  Tensor tensor;
  double* entries;
};

FlatTable filled_table(torch::IntArrayRef shape, double value) { return FlatTable(torch::full(shape, value)); }

}  // namespace

Reference reference_chain(const Tensor& start, const Tensor& transition, const Tensor& emission) {
  const int64_t steps = emission.size(0), states = emission.size(1);
  const FlatTable first(start), move(transition), emit(emission);
  const FlatTable forward = filled_table({steps, states}, kNever), best(forward.tensor), backward(forward.tensor);
  const FlatTable pairs = filled_table({states, states}, 0);
  for (int64_t j = 0; j < states; ++j) {
    forward[j] = best[j] = first[j] + emit[j];
    backward[(steps - 1) * states + j] = 0;
  }
  // Calls visit(place of i at t - 1, place of j at t, the entry of the transition, the score of that step).
  const auto for_moves = [&](int64_t t, const auto& visit) {
    for (int64_t i = 0; i < states; ++i) {
      for (int64_t j = 0; j < states; ++j)
        visit((t - 1) * states + i, t * states + j, i * states + j, move[i * states + j] + emit[t * states + j]);
    }
  };
  for (int64_t t = 1; t < steps; ++t) {
    for_moves(t, [&](int64_t from, int64_t to, int64_t /*entry*/, double score) {
      add_in_logs(forward[to], forward[from] + score);
      best[to] = std::max(best[to], best[from] + score);
    });
  }
  double total = kNever;
  for (int64_t j = 0; j < states; ++j) add_in_logs(total, forward[(steps - 1) * states + j]);
  const double divisor = total == kNever ? 0 : total;
  for (int64_t t = steps - 1; t > 0; --t) {
    for_moves(t, [&](int64_t from, int64_t to, int64_t entry, double score) {
      add_in_logs(backward[from], score + backward[to]);
      pairs[entry] += std::exp(forward[from] + score + backward[to] - divisor);
    });
  }
  const Tensor posterior = (forward.tensor + backward.tensor - divisor).exp();
  return {total, best.tensor[-1].max().item<double>(), {posterior[0], pairs.tensor, posterior}};
}

Reference reference_tree(const Tensor& root, const Tensor& binary, const Tensor& leaves) {
  const int64_t words = leaves.size(0), symbols = leaves.size(1), branching = binary.size(0);
  const FlatTable top(root), rule(binary), leaf(leaves), uses = filled_table(binary.sizes(), 0);
  const FlatTable inside = filled_table({words, words, symbols}, kNever), best(inside.tensor), outside(inside.tensor);
  const auto cell = [&](int64_t first, int64_t width) { return (first * words + width - 1) * symbols; };
  for (int64_t t = 0; t < words; ++t) {
    for (int64_t s = 0; s < symbols; ++s) inside[cell(t, 1) + s] = best[cell(t, 1) + s] = leaf[t * symbols + s];
  }
  // Calls visit(parent, left child, right child, rule) for every branch over spans of this width.
  const auto for_branches = [&](int64_t width, const auto& visit) {
    for (int64_t first = 0; first + width <= words; ++first) {
      for (int64_t left = 1; left < width; ++left) {
        for (int64_t r = 0; r < branching * symbols * symbols; ++r) {
          visit(cell(first, width) + r / (symbols * symbols), cell(first, left) + r / symbols % symbols,
                cell(first + left, width - left) + r % symbols, r);
        }
      }
    }
  };
  for (int64_t width = 2; width <= words; ++width) {
    for_branches(width, [&](int64_t parent, int64_t left, int64_t right, int64_t r) {
      add_in_logs(inside[parent], rule[r] + inside[left] + inside[right]);
      best[parent] = std::max(best[parent], rule[r] + best[left] + best[right]);
    });
  }
  double total = kNever, best_score = kNever;
  for (int64_t s = 0; s < symbols; ++s) {
    outside[cell(0, words) + s] = top[s];
    add_in_logs(total, top[s] + inside[cell(0, words) + s]);
    best_score = std::max(best_score, top[s] + best[cell(0, words) + s]);
  }
  const double divisor = total == kNever ? 0 : total;
  for (int64_t width = words; width >= 2; --width) {
    for_branches(width, [&](int64_t parent, int64_t left, int64_t right, int64_t r) {
      add_in_logs(outside[left], outside[parent] + rule[r] + inside[right]);
      add_in_logs(outside[right], outside[parent] + rule[r] + inside[left]);
      uses[r] += std::exp(outside[parent] + rule[r] + inside[left] + inside[right] - divisor);
    });
  }
  const Tensor posterior = (inside.tensor + outside.tensor - divisor).exp();
  return {total, best_score, {posterior[0][words - 1], uses.tensor, posterior.select(1, 0)}};
}

}  // namespace lvzoo::testing
