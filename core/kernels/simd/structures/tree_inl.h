// The inside and outside passes of one sentence at a time. A span's sum over splits is
//   word_on_left . right child + word_on_right . left child + two_phrases . sum over inner splits of (left x right),
// and the last is one matrix product for all the spans of a width. Every scale is a power of two.

namespace lvzoo::kernels::simd::HWY_NAMESPACE {

// 0 for an exponent below the range of float32. No exponent is above that range.
HWY_INLINE float power_of_two(double exponent) {
  return exponent < -126 ? 0 : hwy::BitCastScalar<float>(static_cast<uint32_t>(exponent + 127) << 23);
}

HWY_INLINE float dot(const float* first, const float* second, int64_t size) {
  Vector sum = all(0);
  for_vectors(0, size, [&](auto at) HWY_ATTR { sum = hn::MulAdd(at.load(first), at.load(second), sum); });
  return hn::ReduceSum(tag, sum);
}

HWY_INLINE void copy_scaled(const float* from, float weight, int64_t size, float* to) {
  for_vectors(0, size, [=](auto at) HWY_ATTR { at.store(hn::Mul(at.load(from), all(weight)), to); });
}

class Parser {
 public:
  explicit Parser(const Forest& forest)
      : forest_(forest),
        n_(forest.branching),
        positions_(forest.positions),
        splits_(positions_ * positions_),
        bases_(positions_),
        pairs_(positions_ * n_ * n_),
        scaled_(std::max(positions_ * n_, forest.symbols)),
        factors_(n_),
        rules_(std::max(packed_columns(n_) * n_ * n_, packed_columns(n_ * n_) * n_)) {}

  double inside(int64_t sentence) {
    if (open(sentence)) HWY_NAMESPACE::pack({values_.factors.two_phrases, n_}, n_ * n_, n_, rules_.data());
    for (int64_t first = 0; first < length_; ++first) exponent(first, 1) = 0;
    for (int64_t width = 2; width <= length_; ++width) {
      const int64_t spans = length_ - width + 1;
      weigh_splits(width);
      for (int64_t first = 0; first < spans; ++first) join_words(first, width);
      if (width > 3) {
        pair_phrases(width);
        float* sums = cell(values_, 0, width);
        multiply({.rows = spans,
                  .columns = n_,
                  .depth = n_ * n_,
                  .left = {pairs_.data(), n_ * n_},
                  .out = sums,
                  .out_stride = positions_ * n_,
                  .addend = sums,
                  .addend_stride = positions_ * n_,
                  .packed_right = rules_.data()});
      }
      for (int64_t first = 0; first < spans; ++first) {
        if (!rescale(first, width)) return -INFINITY;
      }
    }
    if (top() < least_trusted_float) return -INFINITY;
    return std::log(static_cast<double>(top())) + std::numbers::ln2 * exponent(0, length_);
  }

  void outside(int64_t sentence, float upstream, const TreeFactors& gradients) {
    if (open(sentence)) HWY_NAMESPACE::pack({values_.factors.two_phrases, 1, n_}, n_, n_ * n_, rules_.data());
    if (upstream == 0) return;
    cell_gradients_.assign(length_ * positions_ * n_, 0);
    const Sentence to{own_factors(gradients, sentence), cell_gradients_.data()};
    copy_scaled(cell(values_, 0, length_), upstream / top(), symbols_over(length_), to.factors.root);
    copy_scaled(values_.factors.root, upstream / top(), symbols_over(length_), cell(to, 0, length_));
    for (int64_t width = length_; width >= 2; --width) {
      weigh_splits(width);
      for (int64_t first = 0; first + width <= length_; ++first) {
        undo_rescale(first, width, to);
        undo_joins(first, width, to);
      }
      if (width > 3) undo_pairs(width, to);
    }
  }

 private:
  // One sentence's values, or their gradients.
  struct Sentence {
    TreeFactors factors;
    float* cells;
  };
  // A word as one child: its rules [size, N], the other child's cell [size], and the weight of that split.
  struct Join {
    float *rules, *sibling;
    int64_t size;
    float weight;
  };

  TreeFactors own_factors(const TreeFactors& all, int64_t sentence) const {
    const int64_t words = sentence * positions_, symbols = forest_.symbols;
    return {all.root + sentence * symbols,
            all.words + words * symbols,
            all.word_on_left + words * symbols * n_,
            all.word_on_right + words * n_ * n_,
            all.two_phrases + (forest_.shared_rules ? 0 : sentence * n_ * n_ * n_),
            all.phrases ? all.phrases + words * positions_ * n_ : nullptr};
  }

  // Says whether the sentence has other rules than the one before.
  bool open(int64_t sentence) {
    const float* earlier_rules = values_.factors.two_phrases;
    values_ = {own_factors(forest_.factors, sentence), forest_.cells + sentence * positions_ * positions_ * n_};
    exponents_ = forest_.exponents + sentence * positions_ * positions_;
    length_ = forest_.lengths[sentence];
    return values_.factors.two_phrases != earlier_rules;
  }

  int64_t symbols_over(int64_t width) const { return width == 1 ? forest_.symbols : n_; }
  float* cell(const Sentence& of, int64_t first, int64_t width) const {
    return width == 1 ? of.factors.words + first * forest_.symbols : of.cells + (first * positions_ + width - 1) * n_;
  }
  float* phrase(const Sentence& of, int64_t first, int64_t width) const {
    return of.factors.phrases + (first * positions_ + first + width - 1) * n_;
  }
  double& exponent(int64_t first, int64_t width) const { return exponents_[first * positions_ + width - 1]; }
  float& split(int64_t first, int64_t left_width) { return splits_[first * positions_ + left_width]; }
  float top() const { return dot(cell(values_, 0, length_), values_.factors.root, symbols_over(length_)); }
  // From the right child at one split to that at the next. The left children lie N apart.
  int64_t right_stride() const { return (positions_ - 1) * n_; }

  // Each split's scale as a share of its span's largest, whose exponent is the span's base.
  void weigh_splits(int64_t width) {
    for (int64_t first = 0; first + width <= length_; ++first) {
      const auto joint = [&](int64_t left) { return exponent(first, left) + exponent(first + left, width - left); };
      double base = -INFINITY;
      for (int64_t left = 1; left < width; ++left) base = std::max(base, joint(left));
      bases_[first] = base;
      for (int64_t left = 1; left < width; ++left) split(first, left) = power_of_two(joint(left) - bases_[first]);
    }
  }

  // Side 0 has the word on the left. A span of two words has no other side.
  Join join(const Sentence& of, int64_t first, int64_t width, int side) {
    if (side == 1) {
      return {of.factors.word_on_right + (first + width - 1) * n_ * n_, cell(of, first, width - 1), n_,
              split(first, width - 1)};
    }
    return {of.factors.word_on_left + first * forest_.symbols * n_, cell(of, first + 1, width - 1),
            symbols_over(width - 1), split(first, 1)};
  }

  void join_words(int64_t first, int64_t width) {
    std::fill_n(cell(values_, first, width), n_, 0.0F);
    for (int side = 0; side < (width == 2 ? 1 : 2); ++side) {
      const Join word = join(values_, first, width, side);
      copy_scaled(word.sibling, word.weight, word.size, scaled_.data());
      HWY_NAMESPACE::add_rows({word.rules, n_}, word.size, n_, scaled_.data(), cell(values_, first, width));
    }
  }

  void undo_joins(int64_t first, int64_t width, const Sentence& to) {
    const float* upstream = cell(to, first, width);
    for (int side = 0; side < (width == 2 ? 1 : 2); ++side) {
      const Join word = join(values_, first, width, side), gradient = join(to, first, width, side);
      for (int64_t symbol = 0; symbol < word.size; ++symbol) {
        gradient.sibling[symbol] += word.weight * dot(word.rules + symbol * n_, upstream, n_);
        add_scaled(upstream, word.weight * word.sibling[symbol], n_, gradient.rules + symbol * n_);
      }
    }
  }

  // The children [width - 3, N] on one side of the splits between two phrases, each times its split's weight.
  Matrix weighted_children(int64_t first, int64_t width, bool on_left) {
    for (int64_t left = 2; left < width - 1; ++left) {
      const float* child = on_left ? cell(values_, first, left) : cell(values_, first + left, width - left);
      copy_scaled(child, split(first, left), n_, &scaled_[(left - 2) * n_]);
    }
    return {scaled_.data(), n_};
  }

  void pair_phrases(int64_t width) {
    for (int64_t first = 0; first + width <= length_; ++first) {
      multiply({.rows = n_,
                .columns = n_,
                .depth = width - 3,
                .left = weighted_children(first, width, /*on_left=*/true).transposed(),
                .right = {cell(values_, first + 2, width - 2), right_stride()},
                .out = &pairs_[first * n_ * n_],
                .out_stride = n_});
    }
  }

  void undo_pairs(int64_t width, const Sentence& to) {
    const int64_t spans = length_ - width + 1, both = n_ * n_;
    const Matrix upstream{cell(to, 0, width), positions_ * n_};
    const auto add_product = [&](int64_t rows, int64_t depth, Matrix left, Matrix right, float* out, int64_t stride)
                                 HWY_ATTR { multiply({rows, n_, depth, left, right, out, stride, out, stride}); };
    pair_phrases(width);
    add_product(both, spans, {pairs_.data(), 1, both}, upstream, to.factors.two_phrases, n_);
    multiply({.rows = spans,
              .columns = both,
              .depth = n_,
              .left = upstream,
              .out = pairs_.data(),
              .out_stride = both,
              .packed_right = rules_.data()});
    for (int64_t first = 0; first < spans; ++first) {
      const Matrix to_pairs{&pairs_[first * both], n_};
      add_product(width - 3, n_, weighted_children(first, width, /*on_left=*/true), to_pairs,
                  cell(to, first + 2, width - 2), right_stride());
      add_product(width - 3, n_, weighted_children(first, width, /*on_left=*/false), to_pairs.transposed(),
                  cell(to, first, 2), n_);
    }
  }

  // Fills factors_ with the span's own weights, and returns the exponent that was taken from them.
  double weigh_phrase(int64_t first, int64_t width) {
    if (!values_.factors.phrases) {
      std::ranges::fill(factors_, 1.0F);
      return 0;
    }
    const float* scores = phrase(values_, first, width);
    const float highest = shift_of(scores, n_);
    const double in_bits = highest / std::numbers::ln2, whole = std::ceil(in_bits);
    const Vector rest = all(static_cast<float>(std::exp2(in_bits - whole)));
    for_vectors(0, n_, [&](auto at) HWY_ATTR {
      at.store(hn::Mul(exp_nonpositive(hn::Sub(at.load(scores), all(highest))), rest), factors_.data());
    });
    return whole;
  }

  // Says whether the span's sums are trusted.
  bool rescale(int64_t first, int64_t width) {
    float* sums = cell(values_, first, width);
    const double base = bases_[first] + weigh_phrase(first, width);
    const float total = dot(sums, factors_.data(), n_);
    if (!std::isfinite(total) || total < least_trusted_float) return false;
    const int magnitude = std::ilogb(total);
    exponent(first, width) = base + magnitude;
    const float scale = power_of_two(-magnitude);
    for (int64_t symbol = 0; symbol < n_; ++symbol) sums[symbol] = sums[symbol] * factors_[symbol] * scale;
    return all_at_least(sums, n_, least_trusted_float * scale);
  }

  void undo_rescale(int64_t first, int64_t width, const Sentence& to) {
    const float* scores = cell(values_, first, width);
    float* gradient = cell(to, first, width);
    const float scale = power_of_two(bases_[first] + weigh_phrase(first, width) - exponent(first, width));
    for (int64_t symbol = 0; symbol < n_; ++symbol) {
      if (to.factors.phrases) phrase(to, first, width)[symbol] = gradient[symbol] * scores[symbol];
      gradient[symbol] *= factors_[symbol] * scale;
    }
  }

  const Forest& forest_;
  int64_t n_, positions_, length_ = 0;
  Sentence values_{};
  double* exponents_ = nullptr;
  std::vector<float> splits_;  // [first word, left width], for the width in hand
  std::vector<double> bases_;  // [first word]
  std::vector<float> pairs_;   // [first word, N * N]
  std::vector<float> scaled_, factors_;
  std::vector<float> rules_;  // two_phrases, packed
  std::vector<float> cell_gradients_;
};

void inside_pass(const Forest& forest, int64_t part, int64_t parts, double* log_partitions) {
  Parser parser(forest);
  for (int64_t sentence = part; sentence < forest.sentences; sentence += parts)
    log_partitions[sentence] = parser.inside(sentence);
}

void outside_pass(const Forest& forest, int64_t part, int64_t parts, const float* upstream,
                  const TreeFactors& gradients) {
  Parser parser(forest);
  for (int64_t sentence = part; sentence < forest.sentences; sentence += parts)
    parser.outside(sentence, upstream[sentence], gradients);
}

}  // namespace lvzoo::kernels::simd::HWY_NAMESPACE
