#include <lvzoo/core/error.h>
#include <lvzoo/core/json_tensors.h>
#include <lvzoo/core/log_space.h>
#include <lvzoo/models/emissions/poisson.h>
#include <lvzoo/models/emissions/seeding.h>
#include <lvzoo/models/model.h>
#include <lvzoo/models/networks/layers.h>

namespace lvzoo {
namespace {

// Each column's statistics are (1, x), and the natural parameters [K, 2, D] are (-rate, log rate), in float64.
class PoissonEmission : public Emission {
 public:
  PoissonEmission(const DataShape& data, int64_t classes)
      : log_rate_(register_parameter("log_rate", initial_weights({classes, data.size}, 0.1))) {
    const torch::NoGradGuard no_gradient;
    const Tensor rates = data.mean * log_rate_.exp();
    if (!data.sample.defined()) {
      log_rate_.copy_(rates.log());
      return;
    }
    const Tensor members = k_means(data.sample.where(~data.sample.isnan(), data.mean).sqrt(), classes);
    // EM could never raise a rate of 0.
    log_rate_.copy_(cluster_means(members, data.sample, rates, 1e-10).maximum(0.1 * rates.clamp_max(1)).log());
  }

  Tensor natural_parameters() const override { return torch::stack({-means(), log_rate_.to(torch::kDouble)}, 1); }
  Tensor log_prob(const Batch& batch, const Tensor& natural) const override {
    const Tensor ones = batch.observed.defined() ? batch.observed.to(torch::kDouble) : torch::ones_like(batch.x);
    const Tensor linear = selected(torch::cat({ones, batch.x}, -1).matmul(selectable(natural).flatten(1).t()));
    return (linear - (batch.x + 1).lgamma().sum(-1, /*keepdim=*/true)).to(log_rate_.dtype());
  }
  Tensor sample(const Tensor& classes, Random& random, double temperature) const override {
    return poisson_counts(torch::embedding(means(), classes), temperature, random);
  }
  Tensor means() const override { return log_rate_.to(torch::kDouble).exp(); }
  Expected expected_after(const Context& /*context*/) const override {
    return {means().unsqueeze(0), means().unsqueeze(0)};
  }
  Json tables() const override { return {{"rates", to_json(means())}}; }

  bool can_maximize() const override { return true; }
  void maximize(const Tensor& statistics) override {
    constexpr double kLowestRate = 1e-8;  // a rate of 0 would make some held-out example impossible
    const Tensor rows = statistics.select(1, 0);
    // A rate that was given lower is not raised, which could lower the likelihood.
    log_rate_.copy_(
        (statistics.select(1, 1) / rows).maximum(means().clamp_max(kLowestRate)).log().where(rows > 0, log_rate_));
  }

 private:
  Tensor log_rate_;
};

}  // namespace

EmissionSpec poisson_emission() {
  return {.name = "poisson",
          .values = {ValueKind::Count},
          .make = [](const DataShape& data, int64_t classes,
                     const Options&) { return std::make_shared<PoissonEmission>(data, classes); },
          .sums_out_missing = true,
          .script = "# uses: emission_product"};
}

ImportedTables read_poisson_tables(const Json& tables, int64_t classes) {
  const Tensor rates = read_table(tables, "rates", {classes, -1});
  if ((rates < 0).any().item<bool>()) throw InputError("'rates' must not be negative");
  return {{{"emission", "poisson"}}, {{"emission.log_rate", rates.log()}}, rates.size(1)};
}

}  // namespace lvzoo
