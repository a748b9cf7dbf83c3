// EM with squared extrapolation (Varadhan and Roland 2008). From three iterates, with r and v their first and second
// differences, it leaps to theta_0 + 2 a r + a^2 v, where a = |r| / |v|.
//
// The leap is a trial beside plain EM, whose parameters the model keeps and whose objective is reported. Both take one
// more step, and the trial is taken up only if it is then the better. So the objective never falls, and every floor of
// the M-step holds.
#include <lvzoo/core/error.h>
#include <lvzoo/inference/strategies.h>

#include <c10/util/ScopeExit.h>
#include <fmt/format.h>

namespace lvzoo::strategies {
namespace {

class Squarem : public Strategy {
 public:
  Squarem(const Model& model, const std::function<std::shared_ptr<Strategy>()>& make_em)
      : parameters_(model.parameters()),
        plain_(register_module("plain", make_em())),
        trial_(register_module("trial", make_em())) {
    const auto size = flat().size(0);
    for (auto [buffer, name] : {std::pair(&first_, "first"), {&second_, "second"}, {&leap_, "leap"}})
      *buffer = register_buffer(name, torch::zeros({size}));
    lead_ = register_buffer("lead", torch::zeros({1}));
    phase_ = register_buffer("phase", torch::zeros({1}));
    longest_ = register_buffer("longest", torch::full({1}, kGrowth));
  }

  Objective objective(const Step& step) override {
    const torch::NoGradGuard no_gradient;
    Objective objective = plain_->objective(step);
    if (!has_trial()) return objective;
    const Tensor own = flat();
    set_parameters(leap_);
    const Objective tried = trial_->objective(step);
    set_parameters(own);
    objective.statistics.insert(objective.statistics.end(), tried.statistics.begin(), tried.statistics.end());
    objective.statistics.push_back((tried.value - objective.value).sum().view({1}));
    return objective;
  }

  void absorb(const std::vector<Tensor>& statistics, int64_t examples, int64_t step) override {
    if (!has_trial()) return plain_->absorb(statistics, examples, step);
    const auto middle = statistics.begin() + std::ssize(statistics) / 2;
    plain_->absorb({statistics.begin(), middle}, examples, step);
    trial_->absorb({middle, statistics.end() - 1}, examples, step);
    lead_ += statistics.back();
  }

  void finish_epoch() override {
    const torch::NoGradGuard no_gradient;
    phase_.fill_(static_cast<int>(advance()));
    lead_.zero_();
    for (const Tensor& sums : buffers_of_both()) sums.zero_();
  }

  bool converged(std::span<const double> objectives) const override {
    return phase() == Phase::Choose && objectives.size() > kFewestPasses && plain_->converged(objectives);
  }

  Target model_target() const override { return {Target::Kind::None}; }

 private:
  // What the next pass is for.
  enum class Phase { FirstStep, SecondStep, Settle, Choose };
  static constexpr double kGrowth = 4;         // of the limit on a, after a success or a failure
  static constexpr size_t kFewestPasses = 24;  // so that the test of convergence looks back over whole cycles

  Phase phase() const { return static_cast<Phase>(phase_.item<int>()); }
  bool has_trial() const { return phase() == Phase::Settle || phase() == Phase::Choose; }
  Tensor flat() const { return torch::flatten_dense_tensors(parameters_).detach().clone(); }

  void set_parameters(const Tensor& values) const {
    int64_t first = 0;
    for (const Tensor& each : parameters_)
      each.copy_(values.narrow(0, std::exchange(first, first + each.numel()), each.numel()).view_as(each));
  }

  std::vector<Tensor> buffers_of_both() const {
    std::vector<Tensor> all = plain_->buffers();
    std::ranges::copy(trial_->buffers(), std::back_inserter(all));
    return all;
  }

  Phase advance() {
    if (phase() == Phase::SecondStep) {
      second_.copy_(flat());
      plain_->finish_epoch();
      extrapolate();
      return Phase::Settle;
    }
    const auto lead = lead_.item<double>();
    if (phase() == Phase::Settle && std::isfinite(lead) && settle_trial()) {
      plain_->finish_epoch();
      return Phase::Choose;
    }
    const bool trial_wins = phase() == Phase::Choose && lead > 0 && std::isfinite(lead);
    if (has_trial()) longest_.copy_(trial_wins ? longest_ * kGrowth : (longest_ / (kGrowth * kGrowth)).clamp_min(2));
    if (trial_wins) set_parameters(leap_);
    first_.copy_(flat());
    (trial_wins ? trial_ : plain_)->finish_epoch();
    return Phase::SecondStep;
  }

  // A parameter that is -inf stays so.
  void extrapolate() {
    const Tensor third = flat(), r = (second_ - first_).nan_to_num(0, 0, 0),
                 v = (third - second_).nan_to_num(0, 0, 0) - r;
    longest_.clamp_max_((r.norm() / v.norm()).nan_to_num(1, 1).clamp_min(1));
    leap_.copy_(third + 2 * (longest_ - 1) * r + (longest_.square() - 1) * v);
  }

  // Returns false if the leap went where there is no M-step.
  bool settle_trial() {
    const Tensor own = flat();
    const auto put_back = c10::make_scope_exit([&] { set_parameters(own); });
    set_parameters(leap_);
    try {
      trial_->finish_epoch();
    } catch (const Divergence&) {
      return false;
    } catch (const c10::LinAlgError&) {
      return false;
    }
    leap_.copy_(flat());
    return true;
  }

  std::vector<Tensor> parameters_;
  std::shared_ptr<Strategy> plain_, trial_;
  Tensor first_, second_, leap_;
  Tensor lead_;  // of the trial's objective over the plain one's, in this pass
  Tensor phase_, longest_;
};

}  // namespace

std::shared_ptr<Strategy> accelerated(const Model& model, const std::function<std::shared_ptr<Strategy>()>& make_em) {
  return std::make_shared<Squarem>(model, make_em);
}

}  // namespace lvzoo::strategies
