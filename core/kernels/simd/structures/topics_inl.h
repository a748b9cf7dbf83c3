// The loops of a topic model over one document: a Gibbs sweep, its mean field, and a particle filter.

namespace lvzoo::kernels::simd::HWY_NAMESPACE {

HWY_INLINE Vector running_sums(Vector x) {
  for (size_t shift = 1; shift < lanes; shift *= 2) x = hn::Add(x, hn::SlideUpLanes(tag, x, shift));
  return x;
}

// A topic is drawn in two stages, with no branch: a lane by the lanes' sums, and then a place down that lane.
double resample_topics(const Document& document, const TopicCounts& counts, const float* uniforms, int32_t* assignments,
                       float* own) {
  const int64_t stride = document.stride;
  AlignedFloats room(2 * stride + lanes + 1);
  float *factors = room.data(), *sums = factors + stride, *before_lane = sums + stride;
  const auto refresh = [&](int64_t topic) {
    factors[topic] = (own[topic] + document.concentration[topic]) / static_cast<float>(counts.totals[topic]);
  };
  const auto move = [&](float* of_word, int64_t topic, float change) {
    of_word[topic] += change;
    own[topic] += change;
    counts.totals[topic] += change;
    refresh(topic);
  };
  for (int64_t topic = 0; topic < document.topics; ++topic) refresh(topic);
  double log_sum = 0;
  for (int64_t t = 0; t < document.length; ++t) {
    float* of_word = counts.by_word + document.words[t] * stride;
    const auto chances = [&](int64_t first) HWY_ATTR {
      return hn::Mul(hn::Add(load(of_word + first), all(counts.smoothing)), load(factors + first));
    };
    move(of_word, assignments[t], -1);
    Vector sum = all(0);
    for (int64_t first = 0; first < stride; first += lanes) store(sum = hn::Add(sum, chances(first)), sums + first);
    const Vector across = running_sums(sum);
    store(across, before_lane + 1);
    const float total = before_lane[lanes], point = uniforms[t] * total;
    const auto lane = std::min<int64_t>(lanes - 1, hn::CountTrue(tag, hn::Le(across, all(point))));
    int64_t topic = lane;
    for (int64_t first = 0; first < stride; first += lanes)
      topic += sums[first + lane] <= point - before_lane[lane] ? lanes : 0;
    if (topic < document.topics) assignments[t] = static_cast<int32_t>(topic);  // rounding can overshoot
    if (counts.expected != nullptr) {
      float* expected = counts.expected + document.words[t] * stride;
      for (int64_t first = 0; first < stride; first += lanes)
        store(hn::MulAdd(chances(first), all(1 / total), load(expected + first)), expected + first);
      expected[assignments[t]] -= 1;
      log_sum += std::log(total);
    }
    move(of_word, assignments[t], 1);
  }
  return log_sum;
}

// By the asymptotic series at x + 4.
HWY_INLINE Vector exp_digamma(Vector x) {
  Vector fall = all(0);
  for (int i = 0; i < 4; ++i, x = hn::Add(x, all(1))) fall = hn::Add(fall, hn::Div(all(1), x));
  const Vector inverse = hn::Div(all(1), x), square = hn::Mul(inverse, inverse);
  fall = hn::MulAdd(square, hn::MulAdd(square, all(-1.0F / 120), all(1.0F / 12)), hn::MulAdd(inverse, all(0.5F), fall));
  return hn::Mul(x, exp_nonpositive(hn::Neg(fall)));
}

void fit_proportions(const Document& document, const float* table, float* posterior) {
  constexpr int kMostPasses = 100;
  constexpr float kSettled = 1e-3F;  // the mean change in a concentration
  const int64_t stride = document.stride;
  std::vector<int64_t> words(document.words, document.words + document.length);
  std::ranges::sort(words);
  std::vector<std::pair<const float*, float>> bag;
  for (const int64_t word : words) {
    if (bag.empty() || bag.back().first != table + word * stride) bag.emplace_back(table + word * stride, 0);
    bag.back().second += 1;
  }
  AlignedFloats weights(stride), sums(stride);
  std::fill_n(weights.begin(), document.topics, 1.0F);
  for (int pass = 0; pass < kMostPasses; ++pass) {
    std::ranges::fill(sums, 0.0F);
    for (const auto& [row, count] : bag) {
      Vector chance = all(1e-30F);
      for (int64_t first = 0; first < stride; first += lanes)
        chance = hn::MulAdd(load(row + first), load(&weights[first]), chance);
      add_scaled(row, count / hn::ReduceSum(tag, chance), stride, sums.data());
    }
    Vector change = all(0);
    for (int64_t first = 0; first < stride; first += lanes) {
      const Vector next = hn::MulAdd(load(&weights[first]), load(&sums[first]), load(document.concentration + first));
      change = hn::Add(change, hn::Abs(hn::Sub(next, load(posterior + first))));
      store(next, posterior + first);
      store(hn::IfThenElseZero(hn::Gt(next, all(0)), hn::Max(exp_digamma(next), all(1e-20F))), &weights[first]);
    }
    if (hn::ReduceSum(tag, change) < kSettled * static_cast<float>(document.topics)) return;
  }
}

// log x (x + 1) ... (x + terms - 1). The plain lgamma is not safe among threads.
inline double log_rising(double x, int64_t terms) {
  int sign = 0;
  return lgamma_r(x + static_cast<double>(terms), &sign) - lgamma_r(x, &sign);
}

// Each particle holds the concentration plus its counts of the topics. They lie as [blocks, topics, lanes].
class TopicParticles {
 public:
  TopicParticles(std::span<const float> concentration, int64_t particles)
      : topics_(std::ssize(concentration)),
        particles_(particles),
        padded_((particles + lanes - 1) / lanes * lanes),
        counts_(padded_ * topics_),
        spare_(counts_.size()),
        weights_(padded_),
        chances_(padded_),
        spare_chances_(padded_) {
    for (int64_t first = 0; first < padded_; first += lanes) {
      for (int64_t k = 0; k < topics_; ++k) store(all(concentration[k]), &counts_[first * topics_ + k * lanes]);
    }

    std::fill_n(weights_.begin(), particles, 1 / static_cast<float>(particles));
  }

  // Multiplies the weights by the chance of the word, and returns their sum before it normalizes them.
  float weigh(const float* row) {
    Vector sum = all(0);
    for (int64_t first = 0; first < padded_; first += lanes) {
      Vector chance = all(0);
      for (int64_t k = 0; k < topics_; ++k)
        chance = hn::MulAdd(all(row[k]), load(&counts_[first * topics_ + k * lanes]), chance);
      store(chance, &chances_[first]);
      store(hn::Mul(chance, load(&weights_[first])), &weights_[first]);
      sum = hn::Add(sum, load(&weights_[first]));
    }
    const float total = hn::ReduceSum(tag, sum);
    for (int64_t first = 0; first < padded_; first += lanes)
      store(hn::Div(load(&weights_[first]), all(total)), &weights_[first]);
    return total;
  }

  void resample_if_due(float uniform) {
    Vector squares = all(0);
    for (int64_t first = 0; first < padded_; first += lanes)
      squares = hn::MulAdd(load(&weights_[first]), load(&weights_[first]), squares);
    if (hn::ReduceSum(tag, squares) * static_cast<float>(particles_) <= 2) return;
    constexpr hn::RebindToSigned<decltype(tag)> integers;
    std::array<int32_t, lanes> places{};
    int64_t ancestor = 0;
    double end = weights_[0];
    for (int64_t first = 0; first < padded_; first += lanes) {
      for (int64_t lane = 0; lane < lanes; ++lane) {
        const double point = (static_cast<double>(first + lane) + uniform) / static_cast<double>(particles_);
        while (end < point && ancestor + 1 < particles_) end += weights_[++ancestor];
        places[lane] = static_cast<int32_t>(ancestor / lanes * lanes * topics_ + ancestor % lanes);
        spare_chances_[first + lane] = chances_[ancestor];
      }
      const auto index = hn::LoadU(integers, places.data());
      for (int64_t k = 0; k < topics_; ++k)
        store(hn::GatherIndex(tag, &counts_[k * lanes], index), &spare_[first * topics_ + k * lanes]);
    }
    std::swap(counts_, spare_);
    std::swap(chances_, spare_chances_);
    std::fill_n(weights_.begin(), particles_, 1 / static_cast<float>(particles_));
  }

  // Each particle draws the word's topic from its exact conditional. Particle i takes shift + i stride, modulo 1, as
  // its uniform number. Any two of those are independent, and the mean and the variance of the estimate depend on no
  // more.
  void draw(const float* row, float shift, float stride) {
    constexpr hn::RebindToUnsigned<decltype(tag)> naturals;
    const auto fixed_point = [&](float x)
                                 HWY_ATTR { return hn::Set(naturals, static_cast<uint32_t>(x * 0x1p24F) << 8); };
    for (int64_t first = 0; first < padded_; first += lanes) {
      const auto bits = hn::Add(hn::Mul(hn::Iota(naturals, first), fixed_point(stride)), fixed_point(shift));
      const Vector point =
          hn::Mul(hn::Mul(hn::ConvertTo(tag, hn::ShiftRight<8>(bits)), all(0x1p-24F)), load(&chances_[first]));
      Vector sum = all(0);
      auto reached = hn::Lt(point, sum);
      for (int64_t k = 0; k < topics_; ++k) {
        float* count = &counts_[first * topics_ + k * lanes];
        sum = hn::MulAdd(all(row[k]), load(count), sum);
        const auto passed = hn::Lt(point, sum);
        store(hn::MaskedAddOr(load(count), hn::AndNot(reached, passed), load(count), all(1)), count);
        reached = passed;
      }
    }
  }

  // Turns particles that began from the concentration `used` into those of the smaller `wanted`. Returns the logarithm
  // of what that does to the sum of their weights, leaving aside the Dirichlet's normalizer.
  double change_prior(std::span<const float> used, const float* wanted) {
    std::vector<double> log_weights(weights_.begin(), weights_.begin() + particles_);
    for (double& weight : log_weights) weight = std::log(weight);
    for (int64_t k = 0; k < topics_; ++k) {
      for (int64_t i = 0; i < particles_ && used[k] != wanted[k]; ++i) {
        float& count = counts_[i / lanes * lanes * topics_ + k * lanes + i % lanes];
        const int64_t words = std::llround(count - used[k]);
        if (words > 0) log_weights[i] += log_rising(wanted[k], words) - log_rising(used[k], words);
        count = static_cast<float>(words) + wanted[k];
      }
    }
    const double largest = std::ranges::max(log_weights);
    double sum = 0;
    for (const double weight : log_weights) sum += std::exp(weight - largest);
    for (int64_t i = 0; i < particles_; ++i) weights_[i] = static_cast<float>(std::exp(log_weights[i] - largest) / sum);
    return largest + std::log(sum);
  }

  // The moments of the proportions, whose concentrations sum to `total` in every particle.
  void write_moments(float total, float* mean, float* square) const {
    for (int64_t k = 0; k < topics_; ++k) {
      Vector sum = all(0), rising = all(0);
      for (int64_t first = 0; first < padded_; first += lanes) {
        const Vector count = load(&counts_[first * topics_ + k * lanes]),
                     weighted = hn::Mul(count, load(&weights_[first]));
        sum = hn::Add(sum, weighted);
        rising = hn::MulAdd(weighted, hn::Add(count, all(1)), rising);
      }
      mean[k] = hn::ReduceSum(tag, sum) / total;
      square[k] = hn::ReduceSum(tag, rising) / (total * (total + 1));
    }
  }

 private:
  int64_t topics_, particles_, padded_;
  AlignedFloats counts_, spare_, weights_, chances_, spare_chances_;
};

double filter_topics(const Document& document, const float* table, int64_t particles, const float* uniforms,
                     float* mean, float* square) {
  std::vector<float> used(document.concentration, document.concentration + document.topics);
  const double total = std::accumulate(used.begin(), used.end(), 0.0);
  for (float& each : used) each = std::max(each, std::min(0.01F, 1 / static_cast<float>(particles)));
  TopicParticles filter(used, particles);
  double log_sum = 0;
  for (int64_t t = 0; t < document.length; ++t) {
    const float* row = table + document.words[t] * document.stride;
    const float chance = filter.weigh(row);
    log_sum += std::log(chance / (total + static_cast<double>(t)));
    if (chance == 0) return log_sum;
    filter.resample_if_due(uniforms[3 * t]);
    filter.draw(row, uniforms[3 * t + 1], uniforms[3 * t + 2]);
  }
  if (!std::equal(used.begin(), used.end(), document.concentration))
    log_sum += filter.change_prior(used, document.concentration);
  filter.write_moments(static_cast<float>(total + static_cast<double>(document.length)), mean, square);
  return log_sum;
}

}  // namespace lvzoo::kernels::simd::HWY_NAMESPACE
