#include <lvzoo/core/kernels/structures/kalman_loops.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>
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

// The lower triangle F with F F' = M M', by modified Gram-Schmidt on the rows of M, which it uses up. Of the first
// `may_depend` rows, one that follows from those above it to within rounding gets a column of zeros.
void triangularize(Write matrix, int64_t rows, int64_t columns, int64_t may_depend, Write out) {
  constexpr double kRounding = 1e-28;
  for (int64_t i = 0; i < rows; ++i) {
    const double left = dot_of(&matrix(i, 0), &matrix(i, 0), columns);
    const double size = i < may_depend && left <= kRounding * dot_of(&out(i, 0), &out(i, 0), i) ? 0 : std::sqrt(left);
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

// Each state is written in standard normal coordinates, twice: as predicted mean + P before, and as filtered mean + F
// after. The smoother works in those, where every gain is a contraction. The usual gain inverts the predicted
// covariance, and amplifies rounding without bound along a state that has no noise.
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
        predicted_(system.start_factor, system.start_factor + l_ * l_),
        next_predicted_(predicted_) {}

  double filter() {
    Numbers mean(l_), filtered(l_), surprise(d_), before(l_);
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
      for (int64_t i = 0; i < l_; ++i) before[i] = dot_of(&factor(seen + i, 0), surprise.data(), seen);
      for (int64_t i = 0; i < l_; ++i) filtered[i] = mean[i] + dot_of(&predicted_[i * l_], before.data(), l_);
      if (smoothed_ == nullptr) continue;
      std::ranges::copy(filtered, smoothed_->means + t * l_);
      std::ranges::copy(before, smoothed_->variances + t * l_);  // until the smoother needs the room
      link_of_.push_back(std::ssize(links_) - kMatricesInALink * l_ * l_);
    }
    return total;
  }

  void smooth() {
    const Smoothed& out = *smoothed_;
    Numbers room(6 * l_ * l_), after(l_), before(l_);
    const auto matrix = [&](int64_t index) { return Write{&room[index * l_ * l_], l_}; };
    // Covariances: of `after`, of `before`, of `before` with z, and of z.
    const Write of_after = matrix(0), of_before = matrix(1), crossed = matrix(2), covariance = matrix(3),
                first = matrix(4), second = matrix(5);
    const Write pair{out.pair_covariance, 2 * l_};
    const auto transform = [&](Read map, Write from, Write to) {
      fill_block(first, l_, l_, product_of(map, from, l_));
      fill_block(to, l_, l_, rows_by_rows(first, map, l_));
    };
    fill_block(of_after, l_, l_, is_diagonal);
    for (int64_t t = series_.steps - 1; t >= 0; --t) {
      const Link link = link_at(t);
      const bool is_last = t + 1 == series_.steps;
      if (!is_last) {
        for (int64_t i = 0; i < l_; ++i) after[i] = dot_of(&link.back(i, 0), before.data(), l_);
        transform(link.back, of_before, of_after);
        add_block(of_after, l_, l_, link.unexplained);
        fill_block(second, l_, l_, product_of(link.back, crossed, l_));
        add_block(pair.from(0, l_), l_, l_, product_of(link.filtered, second, l_));
        add_block(pair.from(l_, l_), l_, l_, covariance);
      }
      transform(link.filtered, of_after, covariance);
      fill_block(crossed, l_, l_, rows_by_rows(link.shrink, first, l_));
      transform(link.shrink, of_after, of_before);
      add_block(is_last ? Write{out.last_covariance, l_} : pair, l_, l_, covariance);
      for (int64_t i = 0; i < l_; ++i) {
        out.means[t * l_ + i] += dot_of(&link.filtered(i, 0), after.data(), l_);
        before[i] = std::exchange(out.variances[t * l_ + i], std::max(0.0, covariance(i, i))) +
                    dot_of(&link.shrink(i, 0), after.data(), l_);
      }
      add_emitted(t, covariance);
    }
    fill_block({out.first_covariance, l_}, l_, l_, covariance);
    fill_block(pair.from(l_, 0), l_, l_, [&](int64_t i, int64_t j) { return pair(j, l_ + i); });
  }

 private:
  // What the smoother needs of a step, as matrices [L, L]:
  //   before = its mean given y + shrink * after,   after = back * the next step's before + noise of covariance
  //   `unexplained`
  struct Link {
    Read filtered, shrink, back, unexplained;
  };
  static constexpr int64_t kMatricesInALink = 4;

  Link link_at(int64_t t) const {
    const Read first{&links_[link_of_[t]], l_};
    return {first, first.from(l_, 0), first.from(2 * l_, 0), first.from(3 * l_, 0)};
  }

  static double is_diagonal(int64_t i, int64_t j) { return i == j ? 1 : 0; }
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

  // The triangles of (y_t, before) and of (z_t+1, after). Returns whether the next step would find the same.
  bool update_factors() {
    constexpr double kSettled = 1e-14;
    const auto seen = std::ssize(seen_);
    std::swap(predicted_, next_predicted_);
    const Write work = square(work_), updated = square(updated_), advanced = square(advanced_),
                predicted{predicted_.data(), l_};
    const auto emitted = product_of(Read{system_.emission, l_}, predicted, l_);
    std::ranges::fill(work_, 0);
    fill_block(work, seen, d_, [&](int64_t i, int64_t j) { return system_.emission_factor[seen_[i] * d_ + j]; });
    fill_block(work.from(0, d_), seen, l_, [&](int64_t i, int64_t j) { return emitted(seen_[i], j); });
    fill_block(work.from(seen, d_), l_, l_, is_diagonal);
    triangularize(work, seen + l_, d_ + l_, seen, updated);
    log_normalizer_ = static_cast<double>(seen) * std::log(2 * std::numbers::pi) / 2;
    for (int64_t i = 0; i < seen; ++i) log_normalizer_ += updated(i, i) > 0 ? std::log(updated(i, i)) : NAN;

    const bool smooths = smoothed_ != nullptr;
    if (smooths || links_.empty()) links_.resize(links_.size() + kMatricesInALink * l_ * l_);
    const Write filtered{&links_[links_.size() - kMatricesInALink * l_ * l_], l_}, shrink = updated.from(seen, seen);
    fill_block(filtered, l_, l_, product_of(predicted, shrink, l_));
    std::ranges::fill(work_, 0);
    fill_block(work, l_, l_, product_of(Read{system_.transition, l_}, filtered, l_));
    fill_block(work.from(0, l_), l_, l_, Read{system_.transition_factor, l_});
    fill_block(work.from(l_, 0), l_, l_, is_diagonal);
    triangularize(work, smooths ? 2 * l_ : l_, 2 * l_, l_, advanced);
    if (smooths) {
      fill_block(filtered.from(l_, 0), l_, l_, shrink);
      fill_block(filtered.from(2 * l_, 0), l_, l_, advanced.from(l_, 0));
      fill_block(filtered.from(3 * l_, 0), l_, l_, rows_by_rows(advanced.from(l_, l_), advanced.from(l_, l_), l_));
    }
    bool same = true;
    fill_block({next_predicted_.data(), l_}, l_, l_, [&](int64_t i, int64_t j) {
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
    triangularize(work, d_, d_, d_, factor);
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
  Numbers work_, updated_, advanced_;   // [side, side]
  Numbers predicted_, next_predicted_;  // P
  double log_normalizer_ = 0;
  std::vector<int64_t> seen_, seen_before_;
  Numbers links_;  // one for each step whose factors differ from the last's
  std::vector<int64_t> link_of_;
};

}  // namespace

double log_likelihood(const System& system, const Series& series, const Smoothed* smoothed) {
  Passes passes(system, series, smoothed);
  const double total = passes.filter();
  if (smoothed != nullptr) passes.smooth();
  return total;
}

}  // namespace lvzoo::kernels::kalman
