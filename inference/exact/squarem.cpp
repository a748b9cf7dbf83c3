// EM with squared extrapolation (Varadhan and Roland 2008). From three iterates, with r and v their first and second
// differences, it leaps to theta_0 + 2 a r + a^2 v, where a = |r| / |v|.
//
// The leap is a trial. It takes a step of EM, so that every floor of the M-step holds, and the model takes up the
// outcome only if that has a higher objective than theta_1. Meanwhile the model keeps theta_2, and the passes report
// the objective of theta_1. So the objective never falls.
#include <lvzoo/core/error.h>
#include <lvzoo/inference/exact/convergence.h>
#include <lvzoo/inference/strategies.h>

#include <c10/util/ScopeExit.h>

namespace lvzoo::strategies {
namespace {

class Squarem : public Strategy {
 public:
  Squarem(const Model& model, std::shared_ptr<Strategy> em)
      : parameters_(model.parameters()), em_(register_module("em", std::move(em))), sums_(em_->buffers()) {
    const auto size = flat().size(0);
    for (auto [buffer, name] : {std::pair(&first_, "first"), {&second_, "second"}, {&trial_, "trial"}})
      *buffer = register_buffer(name, torch::zeros({size}, torch::kDouble));
    numbers_ = register_buffer("numbers", torch::zeros({kNumbers}, torch::kDouble));
    number(kLongestLeap) = kGrowth;
  }

  // Its own buffers stay in float64, and its numbers on the CPU.
  using Strategy::to;
  void to(torch::Device device, torch::Dtype dtype, bool non_blocking) override {
    em_->to(device, dtype, non_blocking);
    for (const Tensor& iterate : {first_, second_, trial_}) iterate.set_data(iterate.to(device));
  }

  Objective objective(const Step& step) override {
    const torch::NoGradGuard no_gradient;
    Objective objective = has_trial() ? objective_of_trial(step) : em_->objective(step);
    objective.statistics.push_back(objective.value.sum(torch::kDouble).view({1}));
    if (has_trial()) objective.value = torch::full({step.batch.size()}, number(kLastObjective), first_.options());
    return objective;
  }

  void absorb(const std::vector<Tensor>& statistics, int64_t examples, int64_t step) override {
    em_->absorb({statistics.begin(), statistics.end() - 1}, examples, step);
    number(kObjectiveSum) += statistics.back().item<double>();
    number(kExamples) += static_cast<double>(examples);
  }

  void finish_epoch() override {
    const torch::NoGradGuard no_gradient;
    const double objective = std::exchange(number(kObjectiveSum), 0) / std::exchange(number(kExamples), 0);
    number(kPhase) = static_cast<int>(has_trial() ? after_trial(objective) : after_own_pass(objective));
    ++number(kPasses);
  }

  bool converged(std::span<const double> objectives) const override {
    // A pass over a trial repeats an objective, and there are at most two in a row.
    std::vector<double> of_model;
    int repeats = 0;
    for (const double objective : objectives) {
      repeats = !of_model.empty() && is_repeat(objective, of_model.back()) ? repeats + 1 : 0;
      if (repeats == 0 || repeats > 2) of_model.push_back(objective);
    }
    return (repeats == 0 || repeats > 2) && em_->converged(of_model);
  }

  bool ignores_order() const override { return true; }
  Target model_target() const override { return {Target::Kind::None}; }

 private:
  // What the next pass is for.
  enum class Phase { FirstStep, SecondStep, SettleTrial, JudgeTrial };
  enum Number { kPhase, kPasses, kObjectiveSum, kExamples, kLastObjective, kLeap, kLongestLeap, kNumbers };
  static constexpr double kGrowth = 4;       // of the limit on a
  static constexpr double kPlainPasses = 4;  // the first steps change course too quickly to be followed

  double& number(Number which) const { return numbers_.data_ptr<double>()[which]; }
  Phase phase() const { return static_cast<Phase>(number(kPhase)); }
  bool has_trial() const { return phase() == Phase::SettleTrial || phase() == Phase::JudgeTrial; }

  Tensor flat() const {
    const torch::NoGradGuard no_gradient;
    return torch::flatten_dense_tensors(parameters_).to(torch::kDouble, false, /*copy=*/true);
  }

  void set_parameters(const Tensor& values) const {
    int64_t first = 0;
    for (const Tensor& each : parameters_)
      each.copy_(values.as_strided(each.sizes(), c10::contiguous_strides(each.sizes()),
                                   std::exchange(first, first + each.numel())));
  }

  // Does the work at the trial's parameters. Returns false if the leap went where it cannot be done.
  bool at_trial(const std::function<void()>& work) const {
    const auto put_back = c10::make_scope_exit([this, own = flat()] { set_parameters(own); });
    set_parameters(trial_);
    try {
      work();
    } catch (const Divergence&) {
      return false;
    } catch (const c10::LinAlgError&) {
      return false;
    }
    return true;
  }

  Objective objective_of_trial(const Step& step) const {
    Objective objective;
    if (at_trial([&] { objective = em_->objective(step); })) return objective;
    objective.value = torch::full({1}, NAN, first_.options());
    for (const Tensor& sums : sums_) objective.statistics.push_back(torch::zeros_like(sums));
    return objective;
  }

  Phase after_own_pass(double objective) {
    number(kLastObjective) = objective;
    const bool is_second = phase() == Phase::SecondStep, is_early = number(kPasses) < kPlainPasses;
    if (!is_early) (is_second ? second_ : first_).copy_(flat());
    em_->finish_epoch();
    if (is_second) return extrapolate() ? Phase::SettleTrial : Phase::FirstStep;
    return is_early ? Phase::FirstStep : Phase::SecondStep;
  }

  Phase after_trial(double objective) {
    const bool gains = std::isfinite(objective) && objective > number(kLastObjective);
    const auto settle = [&] {
      em_->finish_epoch();
      trial_.copy_(flat());
    };
    if (phase() == Phase::SettleTrial && std::isfinite(objective) && at_trial(settle)) return Phase::JudgeTrial;
    if (phase() == Phase::JudgeTrial && gains) {
      number(kLongestLeap) = std::max(number(kLongestLeap), kGrowth * number(kLeap));
      set_parameters(trial_);
      number(kPhase) = static_cast<int>(Phase::FirstStep);
      return after_own_pass(objective);
    }
    number(kLongestLeap) = std::max(2.0, number(kLeap) / kGrowth);
    for (const Tensor& sums : sums_) sums.zero_();
    return Phase::FirstStep;
  }

  // Returns whether there is a leap to make. A parameter that is -inf stays so.
  bool extrapolate() {
    const Tensor third = flat(), r = (second_ - first_).nan_to_num_(0, 0, 0),
                 v = (third - second_).nan_to_num_(0, 0, 0).sub_(r);
    const double ratio = std::sqrt(r.dot(r).item<double>() / v.dot(v).item<double>());
    const double a = number(kLeap) = ratio > 1 ? std::min(ratio, number(kLongestLeap)) : 1;
    trial_.copy_(third.add_(r, 2 * (a - 1)).add_(v, a * a - 1));
    return a > 1;
  }

  std::vector<Tensor> parameters_;
  std::shared_ptr<Strategy> em_;
  std::vector<Tensor> sums_;
  Tensor first_, second_, trial_;
  Tensor numbers_;
};

}  // namespace

std::shared_ptr<Strategy> accelerated(const Model& model, std::shared_ptr<Strategy> em) {
  return std::make_shared<Squarem>(model, std::move(em));
}

}  // namespace lvzoo::strategies
