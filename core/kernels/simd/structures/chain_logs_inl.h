// The forward-backward algorithm on logarithms, in float64. With s a step's scores less the largest of them,
//   predicted[t + 1, j] = log sum_i exp(s[i] + A[i, j]),
//   posterior[t, i] = sum_j posterior[t + 1, j] exp(s[i] + A[i, j] - predicted[t + 1, j]).
// Both are matrix products of weights. Only a state j whose sum is not trusted is summed term by term, over the states
// that lead to it. Every factor of the second line is a probability, so nothing overflows.

namespace lvzoo::kernels::simd::HWY_NAMESPACE {

// out [rows, width] += left [rows, depth] * right [depth, width], where the width is padded.
struct DoubleProduct {
  const double* left;
  int64_t row_stride, column_stride;
  const double* right;
  int64_t depth, width;
  double* out;

  template <int... Row>
  HWY_INLINE void add_tile(int64_t row, int64_t column) const {
    double* to = out + row * width + column;
    DoubleVector low[] = {hn::LoadU(double_tag, to + Row * width)...};
    DoubleVector high[] = {hn::LoadU(double_tag, to + Row * width + double_lanes)...};
    for (int64_t k = 0; k < depth; ++k) {
      const double* from = right + k * width + column;
      const DoubleVector first = hn::LoadU(double_tag, from), second = hn::LoadU(double_tag, from + double_lanes);
      DoubleVector factor;
      ((factor = hn::Set(double_tag, left[(row + Row) * row_stride + k * column_stride]),
        low[Row] = hn::MulAdd(factor, first, low[Row]), high[Row] = hn::MulAdd(factor, second, high[Row])),
       ...);
    }
    ((hn::StoreU(low[Row], double_tag, to + Row * width),
      hn::StoreU(high[Row], double_tag, to + Row * width + double_lanes)),
     ...);
  }

  void add(int64_t rows) const {
    for (int64_t column = 0; column < width; column += 2 * double_lanes) {
      int64_t row = 0;
      for (; row + 4 <= rows; row += 4) add_tile<0, 1, 2, 3>(row, column);
      for (; row < rows; ++row) add_tile<0>(row, column);
    }
  }
};

// A few sentences that advance together, so that they share each trip through the transitions.
class LogCohort {
 public:
  static constexpr size_t size = 32;

  explicit LogCohort(const LogChain& chain)
      : chain_(chain),
        states_(chain.states),
        width_(chain.padded_states),
        scores_(size * width_, log_zero),
        weights_(size * width_),
        sums_(size * width_),
        ratios_(size * width_),
        terms_(states_) {}

  // Takes the sentences after those in hand, and says whether there were any.
  bool next() {
    taken_ += sentences_.size();
    sentences_ = chain_.order.subspan(taken_, std::min(size, chain_.order.size() - taken_));
    first_tokens_.assign(1, first_tokens_.back());
    for (const int64_t sentence : sentences_)
      first_tokens_.push_back(first_tokens_.back() + chain_.sentences.lengths[sentence]);
    return !sentences_.empty();
  }

  void forward(double* log_partitions) {
    for (int64_t i = 0; i < active(0); ++i) std::copy_n(chain_.start, states_, chain_.predicted + place(i, 0));
    for (int64_t t = 0; t < length(0); ++t) {
      const int64_t present = active(t), continuing = active(t + 1);
      for (int64_t i = 0; i < present; ++i) log_partitions[sentences_[i]] += observe(i, t);
      for (int64_t i = continuing; i < present; ++i) log_partitions[sentences_[i]] += std::log(total_weight(i));
      multiply_into_sums(weights_, chain_.weights, continuing);
      for (int64_t i = 0; i < continuing; ++i) predict(i, chain_.predicted + place(i, t + 1));
    }
  }

  void backward(const double* reversed, const double* upstream, const LogChainCounts& counts) {
    for (int64_t t = length(0) - 1; t >= 0; --t) {
      const int64_t present = active(t), continuing = active(t + 1);
      for (int64_t i = 0; i < present; ++i) {
        observe(i, t);
        double* posterior = counts.posteriors + place(i, t);
        std::fill_n(posterior, states_, 0.0);
        if (i < continuing) {
          pass_back(i, chain_.predicted + place(i, t + 1), posterior + states_, posterior, counts.pairs);
        } else if (const double total = total_weight(i); total != 0) {
          for (int64_t k = 0; k < states_; ++k)
            posterior[k] = upstream[sentences_[i]] * weights_[i * width_ + k] / total;
        }
      }
      multiply_into_sums(ratios_, reversed, continuing);
      for (int64_t i = 0; i < continuing; ++i) {
        double* posterior = counts.posteriors + place(i, t);
        for (int64_t k = 0; k < states_; ++k) posterior[k] += weights_[i * width_ + k] * sums_[i * width_ + k];
      }
      DoubleProduct{weights_.data(), 1, width_, ratios_.data(), continuing, width_, counts.scaled_pairs}.add(states_);
    }
  }

 private:
  int64_t length(int64_t i) const { return first_tokens_[i + 1] - first_tokens_[i]; }
  int64_t place(int64_t i, int64_t t) const { return (first_tokens_[i] + t) * states_; }
  int64_t active(int64_t t) const {
    int64_t count = 0;
    while (count < std::ssize(sentences_) && length(count) > t) ++count;
    return count;
  }
  double total_weight(int64_t i) const {
    return std::accumulate(weights_.begin() + i * width_, weights_.begin() + i * width_ + states_, 0.0);
  }
  std::span<const LogChain::Source> sources_of(int64_t state) const {
    return {chain_.sources + chain_.first_source[state], chain_.sources + chain_.first_source[state + 1]};
  }

  template <class Body>
  HWY_INLINE void for_states(const Body& body) const {
    for (int64_t k = 0; k < states_; k += double_lanes) body(k, static_cast<size_t>(states_ - k));
  }

  HWY_INLINE void multiply_into_sums(const std::vector<double>& left, const double* right, int64_t rows) {
    std::fill_n(sums_.begin(), rows * width_, 0.0);
    DoubleProduct{left.data(), width_, 1, right, states_, width_, sums_.data()}.add(rows);
  }

  // Fills sentence i's scores and weights, and returns what was taken from the scores.
  HWY_INLINE double observe(int64_t i, int64_t t) {
    const double* predicted = chain_.predicted + place(i, t);
    const double* emission =
        chain_.emission + chain_.sentences.indices[sentences_[i] * chain_.sentences.stride + t] * states_;
    double *scores = &scores_[i * width_], *weights = &weights_[i * width_];
    const DoubleVector nothing = hn::Set(double_tag, log_zero);
    DoubleVector largest = nothing;
    bool is_number = true;
    for_states([&](int64_t k, size_t count) HWY_ATTR {
      const DoubleVector score =
          hn::Add(hn::LoadNOr(nothing, double_tag, predicted + k, count), hn::LoadN(double_tag, emission + k, count));
      is_number = is_number && hn::AllFalse(double_tag, hn::IsNaN(score));
      largest = hn::Max(largest, score);
      hn::StoreU(score, double_tag, scores + k);
    });
    const double highest = hn::ReduceMax(double_tag, largest), shift = highest == log_zero ? 0 : highest;
    for_states([&](int64_t k, size_t /*count*/) HWY_ATTR {
      const DoubleVector score = hn::Sub(hn::LoadU(double_tag, scores + k), hn::Set(double_tag, shift));
      hn::StoreU(score, double_tag, scores + k);
      hn::StoreU(exp_above_denormal(score), double_tag, weights + k);
    });
    return is_number ? shift : NAN;
  }

  // Fills terms_ with the weights of the ways into a state, the largest as 1, and returns their sum and its scale.
  std::pair<double, double> sum_terms(int64_t i, int64_t state) {
    constexpr double below_rounding = -60;
    const auto sources = sources_of(state);
    double largest = log_zero, sum = 0;
    for (size_t n = 0; n < sources.size(); ++n)
      largest = std::max(largest, terms_[n] = scores_[i * width_ + sources[n].state] + sources[n].log_weight);
    for (size_t n = 0; n < sources.size(); ++n) {
      const double relative = terms_[n] - largest;
      sum += terms_[n] = relative == 0 ? 1 : relative > below_rounding ? std::exp(relative) : 0;
    }
    return {sum, largest};
  }

  HWY_INLINE void predict(int64_t i, double* predicted) {
    const double* sums = &sums_[i * width_];
    const DoubleVector least = hn::Set(double_tag, least_trusted_double);
    for_states([&](int64_t k, size_t count) HWY_ATTR {
      const DoubleVector sum = hn::LoadU(double_tag, sums + k);
      const DoubleVector logs =
          hn::Add(hn::Log(double_tag, hn::Max(sum, least)), hn::LoadU(double_tag, chain_.shifts + k));
      hn::StoreN(hn::IfThenElse(hn::IsNaN(sum), sum, logs), double_tag, predicted + k, count);
      if (hn::AllFalse(double_tag, hn::And(hn::Lt(sum, least), hn::FirstN(double_tag, count)))) return;
      for (int64_t state = k; state < std::min(states_, k + double_lanes); ++state) {
        if (sums[state] >= least_trusted_double) continue;
        const auto [share, scale] = sum_terms(i, state);
        predicted[state] = share == 1 ? scale : scale + std::log(share);
      }
    });
  }

  // Sets sentence i's ratios to later / sum for the trusted states, and passes on the others' posteriors directly.
  HWY_INLINE void pass_back(int64_t i, const double* predicted, const double* later, double* posterior, double* pairs) {
    const double least = std::log(least_trusted_double);
    for_states([&](int64_t k, size_t count) HWY_ATTR {
      const DoubleVector log_sum =
          hn::Sub(hn::LoadN(double_tag, predicted + k, count), hn::LoadU(double_tag, chain_.shifts + k));
      const auto untrusted = hn::Lt(log_sum, hn::Set(double_tag, least));
      const DoubleVector inverse = hn::Exp(double_tag, hn::IfThenZeroElse(untrusted, hn::Neg(log_sum)));
      hn::StoreU(hn::IfThenZeroElse(untrusted, hn::Mul(hn::LoadN(double_tag, later + k, count), inverse)), double_tag,
                 &ratios_[i * width_ + k]);
      if (hn::AllFalse(double_tag, untrusted)) return;
      for (int64_t state = k; state < std::min(states_, k + double_lanes); ++state) {
        if (later[state] == 0 || predicted[state] - chain_.shifts[state] >= least) continue;
        const double each = later[state] / sum_terms(i, state).first;
        const auto sources = sources_of(state);
        for (size_t n = 0; n < sources.size(); ++n) {
          posterior[sources[n].state] += each * terms_[n];
          pairs[sources[n].state * width_ + state] += each * terms_[n];
        }
      }
    });
  }

  const LogChain& chain_;
  int64_t states_, width_;
  size_t taken_ = 0;
  std::span<const int64_t> sentences_;
  std::vector<int64_t> first_tokens_{0};
  std::vector<double> scores_, weights_, sums_, ratios_;  // [size, width]
  std::vector<double> terms_;
};

bool log_chain_forward(const LogChain& chain, double* log_partitions) {
  const Sentences& all = chain.sentences;
  for (const int64_t sentence : chain.order) {
    for (const int64_t row : std::span(all.indices + sentence * all.stride, all.lengths[sentence])) {
      if (row < 0 || row >= all.table_rows) return false;
    }
  }
  for (LogCohort cohort(chain); cohort.next();) cohort.forward(log_partitions);
  return true;
}

void log_chain_backward(const LogChain& chain, const double* reversed, const double* upstream,
                        const LogChainCounts& counts) {
  for (LogCohort cohort(chain); cohort.next();) cohort.backward(reversed, upstream, counts);
}

void add_posteriors(const LogChain& chain, const double* posteriors, double* start, double* emission) {
  const Sentences& all = chain.sentences;
  for (const int64_t sentence : chain.order) {
    for (int64_t k = 0; k < chain.states; ++k) start[k] += posteriors[k];
    for (const int64_t row : std::span(all.indices + sentence * all.stride, all.lengths[sentence])) {
      for (int64_t k = 0; k < chain.states; ++k) emission[row * chain.states + k] += posteriors[k];
      posteriors += chain.states;
    }
  }
}

}  // namespace lvzoo::kernels::simd::HWY_NAMESPACE
