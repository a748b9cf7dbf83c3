#include <lvzoo/core/kernels/structures/kalman_loops.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

namespace lvzoo::kernels::kalman {
namespace {

using Numbers = std::vector<double>;

// A block of a matrix that is held elsewhere.
template <typename Number>
struct Block {
  Number* data;
  int64_t stride;

  Number& operator()(int64_t row, int64_t column) const { return data[row * stride + column]; }
  Block from(int64_t row, int64_t column) const { return {data + row * stride + column, stride}; }
};
using Read = Block<const double>;
using Write = Block<double>;

double dot_of(const double* a, const double* b, int64_t size) {
  double sum = 0;
  for (int64_t i = 0; i < size; ++i) sum += a[i] * b[i];
  return sum;
}

void fill_block(Write out, int64_t rows, int64_t columns, const auto& entry) {
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) out(i, j) = entry(i, j);
  }
}

// The entries of left * right, and of left * right'.
auto product_of(auto left, auto right, int64_t depth) {
  return [=](int64_t i, int64_t j) {
    double sum = 0;
    for (int64_t k = 0; k < depth; ++k) sum += left(i, k) * right(k, j);
    return sum;
  };
}

auto rows_by_rows(auto left, auto right, int64_t depth) {
  return [=](int64_t i, int64_t j) { return dot_of(&left(i, 0), &right(j, 0), depth); };
}

void add_block(Write out, int64_t rows, int64_t columns, const auto& entry) {
  fill_block(out, rows, columns, [&](int64_t i, int64_t j) { return out(i, j) + entry(i, j); });
}

// The lower triangle F with F F' = M M', by modified Gram-Schmidt on the rows of M, which it uses up. A row that
// follows from those above it gets a column of zeros.
void triangularize(Write matrix, int64_t rows, int64_t columns, Write out) {
  constexpr double kRounding = 1e-28;
  for (int64_t i = 0; i < rows; ++i) {
    const double left = dot_of(&matrix(i, 0), &matrix(i, 0), columns);
    const double size = left <= kRounding * dot_of(&out(i, 0), &out(i, 0), i) ? 0 : std::sqrt(left);
    std::fill(&out(i, i), &out(i, 0) + rows, 0.0);
    out(i, i) = size;
    for (int64_t k = 0; k < columns; ++k) matrix(i, k) = size == 0 ? 0 : matrix(i, k) / size;
    for (int64_t j = i + 1; j < rows; ++j) {
      const double share = dot_of(&matrix(j, 0), &matrix(i, 0), columns);
      out(j, i) = share;
      for (int64_t k = 0; k < columns; ++k) matrix(j, k) -= share * matrix(i, k);
    }
  }
}

// The regression of the last `later` variables on the first `earlier`, from the lower triangle of them all.
void regress(Write factor, int64_t earlier, int64_t later, Write out) {
  for (int64_t i = 0; i < later; ++i) {
    for (int64_t j = earlier - 1; j >= 0; --j) {
      double rest = factor(earlier + i, j);
      for (int64_t k = j + 1; k < earlier; ++k) rest -= out(i, k) * factor(k, j);
      out(i, j) = factor(j, j) == 0 ? 0 : rest / factor(j, j);
    }
  }
}

class Passes {
 public:
  Passes(const System& system, const Series& series, const Smoothed* smoothed)
      : l_(system.states),
        d_(system.values),
        side_(std::max(l_ + d_, 2 * l_)),
        system_(system),
        series_(series),
        smoothed_(smoothed),
        work_(side_ * side_),
        updated_(work_),
        advanced_(work_),
        predicted_(system.start_factor, system.start_factor + l_ * l_) {}

  double filter() {
    Numbers mean(l_), filtered(l_), surprise(d_);
    double total = 0;
    bool steady = false;
    for (int64_t t = 0; t < series_.steps; ++t) {
      const double* y = series_.values + t * d_;
      if (find_seen(y) || !steady) steady = update_factors();
      const auto seen = std::ssize(seen_);
      const Write factor = square(updated_);
      for (int64_t i = 0; i < l_; ++i)
        mean[i] = series_.drift[t * l_ + i] + dot_of(system_.transition + i * l_, filtered.data(), l_);
      for (int64_t i = 0; i < seen; ++i) {
        const double expected = dot_of(system_.emission + seen_[i] * l_, mean.data(), l_);
        surprise[i] = (y[seen_[i]] - expected - dot_of(&factor(i, 0), surprise.data(), i)) / factor(i, i);
      }
      total -= log_normalizer_ + dot_of(surprise.data(), surprise.data(), seen) / 2;
      for (int64_t i = 0; i < l_; ++i) filtered[i] = mean[i] + dot_of(&factor(seen + i, 0), surprise.data(), seen);
      if (smoothed_ == nullptr) continue;
      std::ranges::copy(filtered, smoothed_->means + t * l_);
      kernel_of_.push_back(std::ssize(kernels_) - 2 * l_ * l_);
    }
    return total;
  }

  void smooth() {
    const Smoothed& out = *smoothed_;
    Numbers present(l_ * l_), crossed(l_ * l_), gap(l_);
    const Write covariance{present.data(), l_}, cross{crossed.data(), l_}, pair{out.pair_covariance, 2 * l_};
    const Write last = square(updated_).from(std::ssize(seen_), std::ssize(seen_));
    fill_block(covariance, l_, l_, rows_by_rows(last, last, l_));
    std::ranges::copy(present, out.last_covariance);
    for (int64_t t = series_.steps - 1; t >= 0; --t) {
      double* mean = out.means + t * l_;
      if (t + 1 < series_.steps) {
        const Read gain{&kernels_[kernel_of_[t]], l_}, own = gain.from(l_, 0);
        for (int64_t i = 0; i < l_; ++i)
          gap[i] = mean[l_ + i] - series_.drift[(t + 1) * l_ + i] - dot_of(system_.transition + i * l_, mean, l_);
        for (int64_t i = 0; i < l_; ++i) mean[i] += dot_of(&gain(i, 0), gap.data(), l_);
        fill_block(cross, l_, l_, product_of(gain, covariance, l_));
        add_block(pair.from(l_, l_), l_, l_, covariance);
        add_block(pair.from(0, l_), l_, l_, cross);
        fill_block(covariance, l_, l_, rows_by_rows(cross, gain, l_));
        add_block(covariance, l_, l_, own);
        add_block(pair, l_, l_, covariance);
      }
      for (int64_t i = 0; i < l_; ++i) out.variances[t * l_ + i] = std::max(0.0, covariance(i, i));
      add_emitted(t, covariance);
    }
    std::ranges::copy(present, out.first_covariance);
    fill_block(pair.from(l_, 0), l_, l_, [&](int64_t i, int64_t j) { return pair(j, l_ + i); });
  }

 private:
  Write square(Numbers& numbers) const { return {numbers.data(), side_}; }

  // Returns whether the values that are seen differ from the last step's.
  bool find_seen(const double* y) {
    std::swap(seen_, seen_before_);
    seen_.clear();
    for (int64_t i = 0; i < d_; ++i) {
      if (!std::isnan(y[i])) seen_.push_back(i);
    }
    return seen_ != seen_before_;
  }

  // The triangles of (y_t, z_t) and of (z_t+1, z_t). Returns whether the next step would find the same.
  bool update_factors() {
    constexpr double kSettled = 1e-14;
    const auto seen = std::ssize(seen_);
    const Write work = square(work_), updated = square(updated_), advanced = square(advanced_),
                predicted{predicted_.data(), l_};
    const auto emitted = product_of(Read{system_.emission, l_}, predicted, l_);
    std::ranges::fill(work_, 0);
    fill_block(work, seen, d_, [&](int64_t i, int64_t j) { return system_.emission_factor[seen_[i] * d_ + j]; });
    fill_block(work.from(0, d_), seen, l_, [&](int64_t i, int64_t j) { return emitted(seen_[i], j); });
    fill_block(work.from(seen, d_), l_, l_, predicted);
    triangularize(work, seen + l_, d_ + l_, updated);
    log_normalizer_ = static_cast<double>(seen) * std::log(2 * std::numbers::pi) / 2;
    for (int64_t i = 0; i < seen; ++i) log_normalizer_ += updated(i, i) > 0 ? std::log(updated(i, i)) : NAN;

    const Write filtered = updated.from(seen, seen);
    std::ranges::fill(work_, 0);
    fill_block(work, l_, l_, product_of(Read{system_.transition, l_}, filtered, l_));
    fill_block(work.from(0, l_), l_, l_, Read{system_.transition_factor, l_});
    fill_block(work.from(l_, 0), l_, l_, filtered);
    triangularize(work, smoothed_ != nullptr ? 2 * l_ : l_, 2 * l_, advanced);
    if (smoothed_ != nullptr) {
      kernels_.resize(kernels_.size() + 2 * l_ * l_);
      const Write gain{&kernels_[kernels_.size() - 2 * l_ * l_], l_};
      regress(advanced, l_, l_, gain);
      fill_block(gain.from(l_, 0), l_, l_, rows_by_rows(advanced.from(l_, l_), advanced.from(l_, l_), l_));
    }
    bool same = true;
    fill_block(predicted, l_, l_, [&](int64_t i, int64_t j) {
      same =
          same && std::abs(advanced(i, j) - predicted(i, j)) <= kSettled * (std::abs(advanced(i, j)) + advanced(i, i));
      return advanced(i, j);
    });
    return same;
  }

  void add_emitted(int64_t t, Write covariance) {
    const double* y = series_.values + t * d_;
    find_seen(y);
    if (seen_.empty()) return;
    std::copy_n(y, d_, smoothed_->completed + t * d_);
    add_block({smoothed_->emitted_covariance, l_ + d_}, l_, l_, covariance);
    if (std::ssize(seen_) < d_) complete(t, covariance);
  }

  // Given z and the values that are seen, the others are loading * z + slopes * seen + noise.
  void complete(int64_t t, Write covariance) {
    const double *y = series_.values + t * d_, *mean = smoothed_->means + t * l_;
    std::vector<int64_t> order = seen_;
    for (int64_t i = 0; i < d_; ++i) {
      if (std::isnan(y[i])) order.push_back(i);
    }
    const int64_t seen = std::ssize(seen_), missing = d_ - seen;
    const Write work = square(work_), factor = square(updated_), slopes = square(advanced_);
    const auto emission = [&](int64_t i, int64_t j) { return system_.emission[order[i] * l_ + j]; };
    fill_block(work, d_, d_, [&](int64_t i, int64_t j) { return system_.emission_factor[order[i] * d_ + j]; });
    triangularize(work, d_, d_, factor);
    regress(factor, seen, missing, slopes);
    const Write loading = work, cross = slopes.from(0, seen), sums{smoothed_->emitted_covariance, l_ + d_};
    fill_block(loading, missing, l_,
               [&](int64_t i, int64_t j) { return emission(seen + i, j) - product_of(slopes, emission, seen)(i, j); });
    fill_block(cross, missing, l_, product_of(loading, covariance, l_));
    const auto noise = rows_by_rows(factor.from(seen, seen), factor.from(seen, seen), missing);
    for (int64_t i = 0; i < missing; ++i) {
      const int64_t place = order[seen + i];
      double& value = smoothed_->completed[t * d_ + place];
      value = dot_of(&loading(i, 0), mean, l_);
      for (int64_t j = 0; j < seen; ++j) value += slopes(i, j) * y[order[j]];
      for (int64_t j = 0; j < l_; ++j) {
        sums(l_ + place, j) += cross(i, j);
        sums(j, l_ + place) += cross(i, j);
      }
      for (int64_t j = 0; j < missing; ++j)
        sums(l_ + place, l_ + order[seen + j]) += rows_by_rows(cross, loading, l_)(i, j) + noise(i, j);
    }
  }

  int64_t l_, d_, side_;
  System system_;
  Series series_;
  const Smoothed* smoothed_;
  Numbers work_, updated_, advanced_;  // [side, side]
  Numbers predicted_;                  // the factor of z_t given the steps before
  double log_normalizer_ = 0;
  std::vector<int64_t> seen_, seen_before_;
  // For each distinct step, z_t given z_t+1 and the data so far: the gain [L, L], and then the covariance [L, L].
  Numbers kernels_;
  std::vector<int64_t> kernel_of_;
};

}  // namespace

double log_likelihood(const System& system, const Series& series, const Smoothed* smoothed) {
  Passes passes(system, series, smoothed);
  const double total = passes.filter();
  if (smoothed != nullptr) passes.smooth();
  return total;
}

}  // namespace lvzoo::kernels::kalman
