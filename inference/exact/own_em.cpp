// EM for a model that works out both of its steps itself.
#include <lvzoo/inference/exact/convergence.h>
#include <lvzoo/inference/strategies.h>

#include <fmt/format.h>

namespace lvzoo::strategies {
namespace {

class OwnEm : public Strategy {
 public:
  OwnEm(SelfMaximizing& model, const DataShape& data, const Options& options)
      : model_(model),
        examples_(static_cast<double>(std::max<int64_t>(1, data.examples))),
        observations_(std::max(1.0, static_cast<double>(data.tokens) / examples_)),
        smoothing_(options.real("smoothing")),
        tolerance_(options.real("tolerance")) {
    for (const Tensor& zeros : model.zero_statistics())
      gathered_.push_back(register_buffer(fmt::format("gathered{}", gathered_.size()), zeros));
  }

  // The statistics stay in float64.
  using Strategy::to;
  void to(torch::Device device, torch::Dtype /*dtype*/, bool non_blocking) override {
    Strategy::to(device, torch::kDouble, non_blocking);
  }

  Objective objective(const Step& step) override {
    const torch::NoGradGuard no_gradient;
    auto [value, statistics] =
        model_.expect(step.batch, smoothing_ * static_cast<double>(step.batch.size()) / examples_);
    return {.value = value, .statistics = std::move(statistics)};
  }

  void absorb(const std::vector<Tensor>& statistics, int64_t /*examples*/, int64_t /*step*/) override {
    for (size_t i = 0; i < statistics.size(); ++i) gathered_[i] += statistics[i];
  }

  void finish_epoch() override {
    const torch::NoGradGuard no_gradient;
    model_.maximize(gathered_);
    for (const Tensor& sums : gathered_) sums.zero_();
  }

  bool converged(std::span<const double> objectives) const override {
    return has_converged(objectives, observations_, tolerance_);
  }
  Target model_target() const override { return {Target::Kind::None}; }

 private:
  SelfMaximizing& model_;
  double examples_, observations_;  // the second in an average example
  double smoothing_, tolerance_;
  std::vector<Tensor> gathered_;
};

}  // namespace

std::shared_ptr<Strategy> make_own_em(SelfMaximizing& model, const DataShape& data, const Options& options) {
  return std::make_shared<OwnEm>(model, data, options);
}

}  // namespace lvzoo::strategies
