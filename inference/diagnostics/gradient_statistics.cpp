#include <lvzoo/inference/diagnostics/gradient_statistics.h>
#include <lvzoo/inference/diagnostics/interval.h>

namespace lvzoo {
namespace {

double squared_norm(const Tensor& x) { return x.dot(x).item<double>(); }

}  // namespace

GradientStatistics::GradientStatistics(int64_t draws, Tensor truth, double accuracy, double rounding)
    : draws_(draws), truth_(std::move(truth)), accuracy_(accuracy), rounding_(rounding) {}

void GradientStatistics::add(const Tensor& gradient) {
  if (direction_.defined()) projections_.push_back((gradient - truth_).dot(direction_).item<double>());
  if (count_++ == 0) mean_ = gradient.clone();
  const Tensor change = gradient - mean_;
  mean_ += change / count_;
  squares_ += change.dot(gradient - mean_).item<double>();
  if (truth_.defined() && count_ == draws_ / 2) {
    direction_ = mean_ - truth_;
    direction_ /= direction_.norm().clamp_min(1e-300);
  }
}

double GradientStatistics::variance() const { return squares_ / static_cast<double>(count_ - 1); }

double GradientStatistics::signal_to_noise() const {
  return std::sqrt(std::max(0.0, squared_norm(mean_) - variance() / static_cast<double>(count_)) / variance());
}

std::optional<Bias> GradientStatistics::bias(double false_alarm_rate) const {
  if (!truth_.defined()) return std::nullopt;
  const double noise = variance() / static_cast<double>(count_);
  const double norm = std::sqrt(std::max(0.0, squared_norm(mean_ - truth_) - noise));
  const double size = std::sqrt(squared_norm(truth_));
  const Interval along = mean_interval(projections_, 1 - 2 * false_alarm_rate);
  return Bias{norm, std::sqrt(noise), norm / size,
              mean_.dot(truth_).item<double>() / (size * std::sqrt(squared_norm(mean_))),
              along.mean - along.half_width > accuracy_ * size + rounding_};
}

}  // namespace lvzoo
