// The scaled forward-backward algorithm. With e the shifted emission weights and s the factor that normalizes a step,
//   filtered[t] = (filtered[t - 1] A) e[t] s[t],    beta[t - 1] = A (beta[t] e[t] s[t]),    posterior = filtered beta.
// Sentences of similar length advance together, so that a step is a matrix product. Their tokens lie step by step,
// without padding.

namespace lvzoo::kernels::simd::HWY_NAMESPACE {

// A state lighter than this is dropped. beta is at most the inverse of its weight, and so stays finite.
constexpr float negligible_weight = 1e-30F;
// A step with less in all could owe its value to dropped states.
constexpr float least_total = 1e-12F;

// Sentences that advance together. Those of step t are the first active(t), and start at token offsets[t].
struct Cohort {
  std::span<const int64_t> sentences;
  std::vector<int64_t> offsets;

  int64_t steps() const { return static_cast<int64_t>(offsets.size()) - 1; }
  int64_t active(int64_t t) const { return t < steps() ? offsets[t + 1] - offsets[t] : 0; }
};

std::vector<Cohort> cohorts_of(const Chain& chain) {
  // A large transition matrix comes from a slower cache, and needs more rows to pay for the trip.
  const size_t size = chain.states <= 128 ? 4 * tile_rows : 16 * tile_rows;
  std::vector<Cohort> cohorts;
  int64_t tokens = 0;
  for (size_t first = 0; first < chain.order.size(); first += size) {
    Cohort& cohort = cohorts.emplace_back();
    cohort.sentences = chain.order.subspan(first, std::min(size, chain.order.size() - first));
    cohort.offsets.push_back(tokens);
    auto active = static_cast<int64_t>(cohort.sentences.size());
    for (int64_t t = 0; t < chain.sentences.lengths[cohort.sentences[0]]; ++t) {
      while (chain.sentences.lengths[cohort.sentences[active - 1]] <= t) --active;
      cohort.offsets.push_back(tokens += active);
    }
  }
  return cohorts;
}

HWY_INLINE int64_t row_at(const Chain& chain, int64_t sentence, int64_t t) {
  return chain.sentences.indices[sentence * chain.sentences.stride + t];
}

HWY_INLINE void prefetch_emission(const Chain& chain, int64_t row) {
  for (int64_t k = 0; k < std::min<int64_t>(chain.states, 128); k += 16)
    hwy::Prefetch(chain.emission + row * chain.states + k);
}

HWY_INLINE void apply_transition(const Chain& chain, const float* from, int64_t rows, float* to) {
  multiply({.rows = rows,
            .columns = chain.padded_states,
            .depth = chain.states,
            .left = {from, chain.padded_states},
            .out = to,
            .out_stride = chain.padded_states,
            .packed_right = chain.transition});
}

// Multiplies the predicted weights by the emission's, in place, and returns their total.
HWY_INLINE float observe(const float* emission, float shift, int64_t states, float* weights) {
  Vector sum = all(0);
  for_vectors(0, states, [&sum, emission, shift, weights](auto at) HWY_ATTR {
    const Vector likelihood = at.inside_or(exp_nonpositive(hn::Sub(at.load(emission), all(shift))), 0);
    Vector joint = hn::Mul(load(weights + at.offset), likelihood);
    joint = hn::IfThenZeroElse(hn::Le(joint, all(negligible_weight)), joint);
    sum = hn::Add(sum, joint);
    store(joint, weights + at.offset);
  });
  return hn::ReduceSum(tag, sum);
}

// A sum of logarithms that takes one only when the product of its terms leaves a safe range.
struct LogSum {
  double sum = 0, product = 1;

  void add_log_of(double factor) {
    product *= factor;
    if (product > 1e-200 && product < 1e200) return;
    sum += std::log(product);
    product = 1;
  }
  double value() const { return sum + std::log(product); }
};

bool chain_forward(const Chain& chain, double* log_partitions) {
  const int64_t width = chain.padded_states;
  for (const Cohort& cohort : cohorts_of(chain)) {
    std::vector<LogSum> sums(cohort.sentences.size());
    for (int64_t t = 0; t < cohort.steps(); ++t) {
      const int64_t active = cohort.active(t);
      float* filtered = chain.filtered + cohort.offsets[t] * width;
      float* scales = chain.scales + 2 * cohort.offsets[t];
      for (int64_t i = 0; i < active; ++i) {
        const int64_t row = row_at(chain, cohort.sentences[i], t);
        if (row < 0 || row >= chain.sentences.table_rows) return false;
        prefetch_emission(chain, row);
        if (t == 0) std::copy_n(chain.start, width, filtered + i * width);
      }
      if (t > 0) apply_transition(chain, chain.filtered + cohort.offsets[t - 1] * width, active, filtered);

      // Three short loops, whose rounds do not wait for each other, in place of one long chain of dependencies.
      const auto emission = [&](int64_t i) HWY_ATTR {
        return chain.emission + row_at(chain, cohort.sentences[i], t) * chain.states;
      };
      for (int64_t i = 0; i < active; ++i) scales[2 * i] = shift_of(emission(i), chain.states);
      for (int64_t i = 0; i < active; ++i)
        scales[2 * i + 1] = observe(emission(i), scales[2 * i], chain.states, filtered + i * width);
      for (int64_t i = 0; i < active; ++i) {
        float* weights = filtered + i * width;
        const float total = scales[2 * i + 1];
        if (total >= least_total) {
          scales[2 * i + 1] = 1 / total;
          for (int64_t k = 0; k < width; k += lanes) store(hn::Mul(load(weights + k), all(1 / total)), weights + k);
          sums[i].sum += scales[2 * i];
          sums[i].add_log_of(total);
        } else {
          std::fill_n(weights, width, 0.0F);
          sums[i].sum = -std::numeric_limits<double>::infinity();
        }
      }
    }
    for (size_t i = 0; i < sums.size(); ++i) log_partitions[cohort.sentences[i]] = sums[i].value();
  }
  return true;
}

// Adds the posterior to `counts`, and writes beta e s to `message`.
HWY_INLINE void smooth(const Chain& chain, int64_t token, int64_t row, const float* beta, float* counts,
                       float* message) {
  const float* filtered = chain.filtered + token * chain.padded_states;
  const float* emission = chain.emission + row * chain.states;
  const float shift = chain.scales[2 * token], scale = chain.scales[2 * token + 1];
  for_vectors(0, chain.states, [=](auto at) HWY_ATTR {
    const Vector weight = load(filtered + at.offset), future = load(beta + at.offset);
    const auto reached = hn::Gt(weight, all(0));
    const Vector ratio = hn::Mul(exp_nonpositive(hn::Sub(at.load(emission), all(shift))), all(scale));
    store(hn::Add(load(counts + at.offset), hn::IfThenElseZero(reached, hn::Mul(weight, future))), counts + at.offset);
    store(hn::IfThenElseZero(reached, hn::Mul(future, ratio)), message + at.offset);
  });
}

// Numbers the emission rows that the sentences use, and returns each row's number.
std::vector<int64_t> number_rows(const Chain& chain, std::vector<int64_t>& used) {
  std::vector<int64_t> numbers(chain.sentences.table_rows, -1);
  for (const int64_t sentence : chain.order) {
    for (int64_t t = 0; t < chain.sentences.lengths[sentence]; ++t) {
      const int64_t row = row_at(chain, sentence, t);
      if (numbers[row] >= 0) continue;
      numbers[row] = static_cast<int64_t>(used.size());
      used.push_back(row);
    }
  }
  return numbers;
}

ChainCounts chain_backward(const Chain& chain, const float* upstream) {
  const int64_t width = chain.padded_states;
  ChainCounts counts{.start = std::vector<float>(width), .transition = std::vector<float>(chain.states * width)};
  const std::vector<int64_t> numbers = number_rows(chain, counts.rows);
  counts.emission.resize(counts.rows.size() * width);

  std::vector<float> messages, betas, unused(width);
  for (const Cohort& cohort : cohorts_of(chain)) {
    // A token's message lies at the place of the token before it, so that one product gives the transition counts.
    const int64_t first = cohort.offsets.front(), tokens = cohort.offsets.back() - first;
    messages.assign(tokens * width, 0);
    betas.resize(cohort.sentences.size() * width);
    const auto messages_at = [&](int64_t t) HWY_ATTR { return messages.data() + (cohort.offsets[t] - first) * width; };

    for (int64_t t = cohort.steps() - 1; t >= 0; --t) {
      const int64_t active = cohort.active(t), continuing = cohort.active(t + 1);
      for (int64_t i = 0; i < active; ++i) prefetch_emission(chain, row_at(chain, cohort.sentences[i], t));
      if (continuing > 0) apply_transition(chain, messages_at(t), continuing, betas.data());
      for (int64_t i = 0; i < active; ++i) {
        const int64_t token = cohort.offsets[t] + i, row = row_at(chain, cohort.sentences[i], t);
        float* beta = betas.data() + i * width;
        if (i >= continuing) std::fill_n(beta, width, upstream[cohort.sentences[i]]);
        smooth(chain, token, row, beta, counts.emission.data() + numbers[row] * width,
               t > 0 ? messages_at(t - 1) + i * width : unused.data());
        if (t == 0) smooth(chain, token, row, beta, counts.start.data(), unused.data());
      }
    }
    multiply({.rows = chain.states,
              .columns = width,
              .depth = tokens,
              .left = {chain.filtered + first * width, 1, width},
              .right = {messages.data(), width},
              .out = counts.transition.data(),
              .out_stride = width,
              .addend = counts.transition.data(),
              .addend_stride = width});
  }
  return counts;
}

void add_emission_counts(const ChainCounts& counts, int64_t states, int64_t padded_states, float* table) {
  for (size_t i = 0; i < counts.rows.size(); ++i) {
    add_scaled(counts.emission.data() + i * padded_states, 1, states, table + counts.rows[i] * states);
  }
}

}  // namespace lvzoo::kernels::simd::HWY_NAMESPACE
