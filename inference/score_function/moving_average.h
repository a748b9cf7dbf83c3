#pragma once

#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/inference/strategy.h>

namespace lvzoo::strategies {

// A moving average of earlier batches. It is read before it is updated, so it is independent of the present draw.
class MovingAverage : public torch::nn::Module {
 public:
  MovingAverage()
      : value_(register_buffer("value", torch::zeros({}))), weight_(register_buffer("weight", torch::zeros({}))) {}

  const Tensor& value() const { return value_; }
  Tensor value_or(const Tensor& fallback) const { return value_.where(weight_ > 0, fallback); }
  void update(const Tensor& values) {
    constexpr double kDecay = 0.9;
    kernels::update_moving_average(value_, weight_, values, kDecay);
  }

 private:
  Tensor value_;
  Tensor weight_;  // of all batches so far, where the last counts 1
};

// `signal` [S, B] less its moving average. The first batch has none, and a raw signal there would swamp Adam's
// second moments for thousands of steps, so each example then uses the mean of the others.
inline Tensor centred(const Tensor& signal, MovingAverage& average, const Step& step) {
  Tensor result =
      signal - (step.index == 0 && signal.size(1) > 1 ? mean_of_others(signal.detach().mean(0)) : average.value());
  average.update(signal.detach());
  return result;
}

}  // namespace lvzoo::strategies
