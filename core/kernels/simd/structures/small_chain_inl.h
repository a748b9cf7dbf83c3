// The forward-backward algorithm on probabilities (Rabiner 1989), for so few states that a step stays in registers.

namespace lvzoo::kernels::simd::HWY_NAMESPACE {

template <int64_t States>
class SmallChainPass {
 public:
  explicit SmallChainPass(const SmallChain& chain) : chain_(chain) {
    for (int64_t from = 0; from < States; ++from)
      std::copy_n(chain.transition + from * States, States, moves_[from].begin());
  }

  void forward(double* log_partitions) const {
    double* filtered = chain_.filtered;
    double* scale = chain_.scales;
    for (const int64_t sentence : chain_.order) {
      Row predicted;
      std::copy_n(chain_.start, States, predicted.begin());
      double logarithm = 0, product = 1;
      for (const int64_t row : rows_of(sentence)) {
        Row joint, next{};
        double total = 0;
        for (int64_t k = 0; k < States; ++k) total += joint[k] = predicted[k] * chain_.likelihoods[row * States + k];
        // The division is slow, and this way it runs beside the product.
        for (int64_t from = 0; from < States; ++from) {
          for (int64_t to = 0; to < States; ++to) next[to] += joint[from] * moves_[from][to];
        }
        const double inverse = *scale++ = 1 / total;
        for (int64_t k = 0; k < States; ++k) {
          *filtered++ = joint[k] * inverse;
          predicted[k] = next[k] * inverse;
        }
        logarithm += chain_.log_sums[row];
        product *= total;
        if (product < least_trusted_double || product > 1 / least_trusted_double)
          logarithm += std::log(std::exchange(product, 1));
      }
      log_partitions[sentence] = logarithm + std::log(product);
    }
  }

  void backward(const double* upstream, const SmallChainCounts& counts) const {
    std::array<Row, States> pairs{};
    int64_t end = 0;
    for (const int64_t sentence : chain_.order) {
      const std::span<const int64_t> rows = rows_of(sentence);
      const int64_t first = std::exchange(end, end + std::ssize(rows));
      Row future;
      future.fill(upstream[sentence]);
      for (int64_t t = std::ssize(rows) - 1;; --t) {
        const double* filtered = chain_.filtered + (first + t) * States;
        for (int64_t k = 0; k < States; ++k) counts.emission[rows[t] * States + k] += filtered[k] * future[k];
        if (t == 0) {
          for (int64_t k = 0; k < States; ++k) counts.start[k] += filtered[k] * future[k];
          break;
        }
        Row ratios;
        for (int64_t k = 0; k < States; ++k)
          ratios[k] = chain_.likelihoods[rows[t] * States + k] * chain_.scales[first + t] * future[k];
        for (int64_t from = 0; from < States; ++from) {
          future[from] = 0;
          for (int64_t to = 0; to < States; ++to) {
            future[from] += moves_[from][to] * ratios[to];
            pairs[from][to] += filtered[from - States] * ratios[to];
          }
        }
      }
    }
    for (int64_t from = 0; from < States; ++from) {
      for (int64_t to = 0; to < States; ++to)
        counts.transition[from * States + to] += pairs[from][to] * moves_[from][to];
    }
  }

 private:
  using Row = std::array<double, States>;

  std::span<const int64_t> rows_of(int64_t sentence) const {
    const Sentences& all = chain_.sentences;
    return {all.indices + sentence * all.stride, static_cast<size_t>(all.lengths[sentence])};
  }

  const SmallChain& chain_;
  std::array<Row, States> moves_;
};

template <int64_t States = most_small_states, class Work>
void with_small_chain(const SmallChain& chain, const Work& work) {
  if (chain.states == States) return work(SmallChainPass<States>(chain));
  if constexpr (States > 1) with_small_chain<States - 1>(chain, work);
}

void small_chain_forward(const SmallChain& chain, double* log_partitions) {
  with_small_chain(chain, [&](const auto& pass) HWY_ATTR { pass.forward(log_partitions); });
}

void small_chain_backward(const SmallChain& chain, const double* upstream, const SmallChainCounts& counts) {
  with_small_chain(chain, [&](const auto& pass) HWY_ATTR { pass.backward(upstream, counts); });
}

}  // namespace lvzoo::kernels::simd::HWY_NAMESPACE
