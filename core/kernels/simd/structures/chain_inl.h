// The scaled forward-backward algorithm. With e the shifted emission weights and s the factor that normalizes a step,
//   filtered[t] = (filtered[t - 1] A) e[t] s[t],    beta[t - 1] = A (beta[t] e[t] s[t]),    posterior = filtered beta.
// Sentences of similar length advance together, so that a step is a matrix product. Their tokens lie step by step,
// without padding.

namespace lvzoo::kernels::simd::HWY_NAMESPACE {

// A state lighter than this is dropped, before it turns denormal and slow. No trusted sum can miss it.
constexpr float negligible_weight = 1e-30F;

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

// Fills `rows`, with the tokens in their order of storage. Returns false at an index outside the table.
bool number_rows(const Chain& chain, const std::vector<Cohort>& cohorts, ChainRows& rows) {
  std::vector<int32_t> places(chain.sentences.table_rows, -1);
  rows.places.resize(cohorts.empty() ? 0 : cohorts.back().offsets.back());
  for (const Cohort& cohort : cohorts) {
    for (int64_t i = 0; i < std::ssize(cohort.sentences); ++i) {
      const int64_t* indices = chain.sentences.indices + cohort.sentences[i] * chain.sentences.stride;
      for (int64_t t = 0; t < chain.sentences.lengths[cohort.sentences[i]]; ++t) {
        const int64_t row = indices[t];
        if (row < 0 || row >= chain.sentences.table_rows) return false;
        if (places[row] < 0) {
          places[row] = static_cast<int32_t>(rows.used.size());
          rows.used.push_back(row);
        }
        rows.places[cohort.offsets[t] + i] = places[row];
      }
    }
  }
  return true;
}

// Fills the likelihoods, and returns what was taken from each row's logarithms.
std::vector<float> exponentiate_rows(const Chain& chain, const std::vector<int64_t>& used) {
  std::vector<float> shifts(used.size());
  for (size_t place = 0; place < used.size(); ++place) {
    const float* emission = chain.emission + used[place] * chain.states;
    float* out = chain.likelihoods + place * chain.padded_states;
    const float shift = shifts[place] = shift_of(emission, chain.states);
    for (int64_t k = chain.padded_states - row_alignment; k < chain.padded_states; k += lanes) store(all(0), out + k);
    for_vectors(0, chain.states, [=](auto at) HWY_ATTR {
      store(at.inside_or(exp_nonpositive(hn::Sub(at.load(emission), all(shift))), 0), out + at.offset);
    });
  }
  return shifts;
}

HWY_INLINE void prefetch_row(const float* row, int64_t width) {
  for (int64_t k = 0; k < std::min<int64_t>(width, 128); k += row_alignment) hwy::Prefetch(row + k);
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
HWY_INLINE float observe(const float* likelihoods, int64_t width, float* weights) {
  Vector sum = all(0);
  for (int64_t k = 0; k < width; k += lanes) {
    Vector joint = hn::Mul(load(weights + k), load(likelihoods + k));
    joint = hn::IfThenZeroElse(hn::Le(joint, all(negligible_weight)), joint);
    sum = hn::Add(sum, joint);
    store(joint, weights + k);
  }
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

bool chain_forward(const Chain& chain, ChainRows& rows, double* log_partitions) {
  const int64_t width = chain.padded_states;
  const std::vector<Cohort> cohorts = cohorts_of(chain);
  if (!number_rows(chain, cohorts, rows)) return false;
  const std::vector<float> shifts = exponentiate_rows(chain, rows.used);
  for (const Cohort& cohort : cohorts) {
    std::vector<LogSum> sums(cohort.sentences.size());
    bool any_trusted = true;
    for (int64_t t = 0; t < cohort.steps(); ++t) {
      const int64_t active = cohort.active(t);
      const int32_t* places = rows.places.data() + cohort.offsets[t];
      float* filtered = chain.filtered + cohort.offsets[t] * width;
      float* scales = chain.scales + cohort.offsets[t];
      if (!std::exchange(any_trusted, false)) {
        const int64_t rest = cohort.offsets.back() - cohort.offsets[t];
        std::fill_n(filtered, rest * width, 0.0F);
        std::fill_n(scales, rest, 0.0F);
        break;
      }
      for (int64_t i = 0; i < active; ++i) {
        prefetch_row(chain.likelihoods + places[i] * width, width);
        if (t == 0) std::copy_n(chain.start, width, filtered + i * width);
      }
      if (t > 0) apply_transition(chain, chain.filtered + cohort.offsets[t - 1] * width, active, filtered);

      // Two short loops, whose rounds do not wait for each other, in place of one long chain of dependencies.
      for (int64_t i = 0; i < active; ++i) {
        // A prediction is held to the rule in the units of the step before, where its terms were lost. It is no less
        // than the rarest transition, which mostly settles the matter.
        const float least = t == 0 ? 0 : least_trusted_float * chain.scales[cohort.offsets[t - 1] + i];
        const bool trusted =
            chain.rarest_transition >= least || all_at_least(filtered + i * width, chain.states, least);
        scales[i] = trusted ? observe(chain.likelihoods + places[i] * width, width, filtered + i * width) : 0;
      }
      for (int64_t i = 0; i < active; ++i) {
        float* weights = filtered + i * width;
        const float total = scales[i];
        if (total >= least_trusted_float) {
          any_trusted = true;
          scales[i] = 1 / total;
          for (int64_t k = 0; k < width; k += lanes) store(hn::Mul(load(weights + k), all(1 / total)), weights + k);
          sums[i].sum += shifts[places[i]];
          sums[i].add_log_of(total);
        } else {
          scales[i] = 0;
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
HWY_INLINE void smooth(const Chain& chain, int64_t token, int64_t place, const float* beta, float* counts,
                       float* message) {
  const int64_t width = chain.padded_states;
  const float *filtered = chain.filtered + token * width, *likelihoods = chain.likelihoods + place * width;
  const Vector scale = all(chain.scales[token]);
  for (int64_t k = 0; k < width; k += lanes) {
    const Vector weight = load(filtered + k);
    const Vector future = hn::IfThenElseZero(hn::Gt(weight, all(0)), load(beta + k));
    store(hn::MulAdd(weight, future, load(counts + k)), counts + k);
    store(hn::Mul(future, hn::Mul(load(likelihoods + k), scale)), message + k);
  }
}

// Rounding lets the sum of a posterior drift from step to step, and this brings it back to `total`.
HWY_INLINE void renormalize(const float* filtered, int64_t width, float total, float* beta) {
  Vector sum = all(0);
  for (int64_t k = 0; k < width; k += lanes) sum = hn::MulAdd(load(filtered + k), load(beta + k), sum);
  const float found = hn::ReduceSum(tag, sum);
  for (int64_t k = 0; k < width && found != 0; k += lanes) store(hn::Mul(load(beta + k), all(total / found)), beta + k);
}

// A large float32 count would round small posteriors away, so counts are set aside before they grow large.
class RecentCounts {
 public:
  RecentCounts(std::vector<float>& counts, int64_t period) : counts_(counts), period_(period) {}

  void after(int64_t tokens) {
    tokens_ += tokens;
    if (tokens_ < period_) return;
    tokens_ = 0;
    earlier_.resize(counts_.size());
    add_scaled(counts_.data(), 1, std::ssize(counts_), earlier_.data());
    std::ranges::fill(counts_, 0.0F);
  }
  void restore() { add_scaled(earlier_.data(), 1, std::ssize(earlier_), counts_.data()); }

 private:
  std::vector<float>& counts_;
  std::vector<float> earlier_;
  int64_t period_, tokens_ = 0;
};

ChainCounts chain_backward(const Chain& chain, const ChainRows& rows, const float* upstream) {
  constexpr int64_t steps_between_renormalizing = 64;
  const int64_t width = chain.padded_states;
  ChainCounts counts{.start = std::vector<float>(width),
                     .transition = std::vector<float>(chain.states * width),
                     .emission = std::vector<float>(rows.used.size() * width)};
  RecentCounts emitted(counts.emission, std::max<int64_t>(1024, 16 * std::ssize(rows.used)));
  std::vector<float> messages, betas, unused(width);
  for (const Cohort& cohort : cohorts_of(chain)) {
    // A token's message lies at the place of the token before it, so that one product gives the transition counts.
    const int64_t first = cohort.offsets.front(), tokens = cohort.offsets.back() - first;
    messages.resize(tokens * width);
    betas.resize(cohort.sentences.size() * width);
    const auto messages_at = [&](int64_t t) HWY_ATTR { return messages.data() + (cohort.offsets[t] - first) * width; };

    for (int64_t t = cohort.steps() - 1; t >= 0; --t) {
      const int64_t active = cohort.active(t), continuing = cohort.active(t + 1), offset = cohort.offsets[t];
      const int32_t* places = rows.places.data() + offset;
      for (int64_t i = 0; i < active; ++i) {
        prefetch_row(chain.filtered + (offset + i) * width, width);
        prefetch_row(chain.likelihoods + places[i] * width, width);
        prefetch_row(counts.emission.data() + places[i] * width, width);
      }
      if (continuing > 0) apply_transition(chain, messages_at(t), continuing, betas.data());
      for (int64_t i = 0; i < active; ++i) {
        float* beta = betas.data() + i * width;
        if (i >= continuing) {
          std::fill_n(beta, width, upstream[cohort.sentences[i]]);
          std::fill_n(messages_at(t) + i * width, width, 0.0F);
        } else if ((t + 1) % steps_between_renormalizing == 0) {
          renormalize(chain.filtered + (offset + i) * width, width, upstream[cohort.sentences[i]], beta);
        }
        smooth(chain, offset + i, places[i], beta, counts.emission.data() + places[i] * width,
               t > 0 ? messages_at(t - 1) + i * width : unused.data());
        if (t == 0) smooth(chain, offset + i, places[i], beta, counts.start.data(), unused.data());
      }
      emitted.after(active);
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
  emitted.restore();
  return counts;
}

void add_emission_counts(const Chain& chain, const ChainRows& rows, const ChainCounts& counts, int64_t begin,
                         int64_t end, float* table) {
  for (size_t place = 0; place < rows.used.size(); ++place) {
    const int64_t row = rows.used[place];
    if (row < begin || row >= end) continue;
    add_scaled(counts.emission.data() + place * chain.padded_states, 1, chain.states, table + row * chain.states);
  }
}

}  // namespace lvzoo::kernels::simd::HWY_NAMESPACE
