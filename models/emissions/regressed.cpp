#include <lvzoo/core/json_tensors.h>
#include <lvzoo/core/log_space.h>
#include <lvzoo/models/emissions/regressed.h>
#include <lvzoo/models/regression.h>

namespace lvzoo {
namespace {

// Its intercepts are [K, D, levels], with one level for counts and two for bits.
class RegressedEmission : public Emission {
 public:
  RegressedEmission(const Emission& plain, const DataShape& data, const Options& options)
      : kind_(data.values()), free_intercepts_(plain.free_parameters()) {
    constexpr double kInitialSpread = 0.3;
    const Tensor first = plain.parameters().front().detach().clone();
    intercepts_ = register_parameter("intercepts", counts() ? first.unsqueeze(2).clone() : first);
    regression_ = register_module(
        "regression",
        std::make_shared<Regression>(counts() ? Regression::Link::Log : Regression::Link::Softmax, intercepts_,
                                     data.input_reach, smoothing_in(options), kInitialSpread));
  }

  Tensor natural_parameters() const override { return regression_->natural_parameters().unflatten(0, by_column()); }

  Tensor log_prob(const Batch& batch, const Tensor& natural) const override {
    const Tensor flat = natural.flatten(0, 1), predictors = regression_->predictors(flat, batch.inputs);
    const Tensor each = predictors.unflatten(-2, by_column()), x = batch.x.unsqueeze(-2).unsqueeze(-1);
    Tensor scores = counts() ? x * each - each.exp() - (x + 1).lgamma()
                             : each.gather(-1, x.to(torch::kLong).expand_as(each.narrow(-1, 0, 1)));
    scores =
        scores.squeeze(-1) + regression_->curvature_terms(flat, batch.inputs, predictors).unflatten(-1, by_column());
    if (batch.observed.defined()) scores = scores.where(batch.observed.unsqueeze(-2), 0);
    return selected(scores.sum(-1));
  }

  Tensor sample(const Tensor& classes, Random& random, double temperature) const override {
    return sample_after({}, classes, random, temperature);
  }
  Tensor sample_after(const Context& context, const Tensor& classes, Random& random,
                      double temperature) const override {
    const Tensor places = torch::arange(classes.size(0), classes.options());
    const Tensor own = predictors_after(context).expand({classes.size(0), -1, -1, -1}).index({places, classes});
    if (counts()) return poisson_counts(own.squeeze(2).exp(), temperature, random);
    const Tensor rows = own.flatten(0, 1);
    return random.index(rows, torch::arange(rows.size(0), classes.options()), temperature).view({own.size(0), -1});
  }

  Expected expected_after(const Context& context) const override {
    const Tensor mean = predictors_after(context).exp();
    if (kind_ == ValueKind::Class) return {mean};
    const Tensor last = mean.select(3, -1);
    return {last, counts() ? last : last * (1 - last)};
  }
  Tensor means() const override { return expected_after({}).means.squeeze(0); }
  Tensor slopes() const override {
    const Tensor all = regression_->slopes().to(torch::kDouble);
    return kind_ == ValueKind::Bit ? all.narrow(2, 1, 1) - all.narrow(2, 0, 1) : all;
  }

  int64_t free_parameters() const override { return free_intercepts_ * (1 + regression_->slopes().size(-1)); }
  double footprint() const override {
    const auto terms = static_cast<double>(regression_->slopes().size(-1) + 1);
    return 64 * (static_cast<double>(intercepts_.numel() * intercepts_.size(2)) + terms * terms);
  }
  Json tables() const override { return {{counts() ? "rates" : "emission", to_json(means())}}; }

  bool can_maximize() const override { return true; }
  void maximize(const Tensor& statistics) override { regression_->maximize(statistics.flatten(0, 1)); }

 private:
  bool counts() const { return kind_ == ValueKind::Count; }
  std::vector<int64_t> by_column() const { return {intercepts_.size(0), intercepts_.size(1)}; }

  // [n or 1, K, D, levels]
  Tensor predictors_after(const Context& context) const {
    const Tensor natural = regression_->natural_parameters();
    const Tensor inputs =
        context.inputs.defined() ? context.inputs : natural.new_zeros({1, regression_->slopes().size(-1)});
    return regression_->predictors(natural, inputs).unflatten(1, by_column());
  }

  ValueKind kind_;
  int64_t free_intercepts_;
  Tensor intercepts_;
  std::shared_ptr<Regression> regression_;
};

}  // namespace

std::shared_ptr<Emission> regressed_emission(const Emission& plain, const DataShape& data, const Options& options) {
  return std::make_shared<RegressedEmission>(plain, data, options);
}

}  // namespace lvzoo
