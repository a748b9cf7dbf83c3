#include <lvzoo/core/error.h>
#include <lvzoo/core/json_tensors.h>
#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/core/log_space.h>
#include <lvzoo/models/distributions/distribution.h>
#include <lvzoo/models/emissions/gaussian.h>
#include <lvzoo/models/emissions/poisson.h>
#include <lvzoo/models/emissions/seeding.h>
#include <lvzoo/models/emissions/tables.h>
#include <lvzoo/models/model.h>
#include <lvzoo/models/networks/layers.h>

namespace lvzoo {
namespace {

class TableEmission : public Emission {
 public:
  TableEmission(const Tensor& frequency, int64_t classes, double spread)
      : logits(register_parameter("logits",
                                  frequency.log() + initial_weights(sample_shape(classes, frequency), spread))) {}

  Tensor natural_parameters() const override { return logits.log_softmax(-1); }
  Tensor table_logits() const override { return logits; }
  Tensor means() const override { return logits.to(torch::kDouble).softmax(-1); }
  Json tables() const override { return {{"emission", to_json(means())}}; }

 protected:
  Tensor logits;
};

// One table for each column.
class ColumnEmission : public TableEmission {
 public:
  using TableEmission::TableEmission;

  Tensor sample(const Tensor& classes, Random& random, double temperature) const override {
    const Tensor rows = classes.unsqueeze(-1) * logits.size(1) + torch::arange(logits.size(1), classes.options());
    return random.index(logits.flatten(0, 1), rows, temperature);
  }
};

// A row picks one entry from each column's table, so its cost does not grow with their levels.
class ClassEmission : public ColumnEmission {
 public:
  ClassEmission(const DataShape& data, int64_t classes, double spread)
      : ColumnEmission(data.frequency, classes, spread),
        free_levels_(((data.frequency > 0).sum(1) - 2).clamp_min(0).sum().item<int64_t>()) {
    if (!data.sample.defined()) return;
    const torch::NoGradGuard no_gradient;
    const Tensor members = nearest_seeds(data.sample, classes).unsqueeze(1);
    const Tensor counts = torch::zeros_like(logits).index_put_(
        {members, torch::arange(data.size), data.sample.nan_to_num().to(torch::kLong)},
        (~data.sample.isnan()).to(logits.dtype()), /*accumulate=*/true);
    // Halfway to the cluster's frequencies, since EM is slow to revive a level that starts near 0.
    logits.copy_((counts / counts.sum(2, /*keepdim=*/true).clamp_min(1) + logits.softmax(2)).log());
  }

  Tensor log_prob(const Batch& batch, const Tensor& natural) const override {
    const int64_t columns = natural.size(1), levels = natural.size(2);
    Tensor table = kernels::transposed(natural.flatten(1));
    Tensor entries = batch.x + torch::arange(columns, batch.x.options()) * levels;
    if (batch.observed.defined()) {
      entries = entries.where(batch.observed, table.size(0));
      table = torch::constant_pad_nd(table, {0, 0, 0, 1});
    }
    entries = entries.flatten(0, -2);
    return kernels::bag_sum(table, entries, torch::full({entries.size(0)}, columns, torch::kLong))
        .unflatten(0, batch.x.sizes().slice(0, batch.x.dim() - 1));
  }
  std::optional<std::pair<Tensor, Tensor>> by_value(const Batch& batch, const Tensor& natural) const override {
    if (natural.size(1) > 1 || batch.observed.defined()) return std::nullopt;
    return std::pair(natural.squeeze(1).t(), batch.x.squeeze(2));
  }
  double footprint() const override { return 32.0 * static_cast<double>(logits.size(0) + logits.size(1)); }
  int64_t free_parameters() const override { return logits.size(0) * free_levels_; }

 private:
  int64_t free_levels_;  // apart from <unk>, and from one that follows from the rest
};

class BernoulliEmission : public ColumnEmission {
 public:
  BernoulliEmission(const DataShape& data, int64_t classes, double spread)
      : ColumnEmission(off_and_on(data.frequency), classes, spread) {
    if (!data.sample.defined()) return;
    const torch::NoGradGuard no_gradient;
    const Tensor members = k_means(data.sample.where(~data.sample.isnan(), data.frequency), classes);
    logits.copy_(off_and_on(cluster_means(members, data.sample, logits.softmax(2).select(2, 1), 10)).log());
  }

  Tensor log_prob(const Batch& batch, const Tensor& natural) const override {
    Tensor levels = off_and_on(batch.x);
    if (batch.observed.defined()) levels = levels * batch.observed.unsqueeze(-1);
    return selected(levels.flatten(-2).matmul(selectable(natural).flatten(1).t()));
  }
  Tensor sample(const Tensor& classes, Random& random, double temperature) const override {
    return ColumnEmission::sample(classes, random, temperature).to(logits.dtype());
  }
  Tensor means() const override { return ColumnEmission::means().select(2, 1); }
  Expected expected_after(const Context& /*context*/) const override {
    const Tensor on = means().unsqueeze(0);
    return {on, on * (1 - on)};
  }
};

class WordEmission : public TableEmission {
 public:
  using TableEmission::TableEmission;

  Tensor log_prob(const Batch& batch, const Tensor& natural) const override {
    const auto [table, rows] = word_rows(natural, batch);
    return torch::embedding(table, rows);
  }
  Tensor total_log_prob(const Batch& batch, const Tensor& natural) const override {
    const auto [table, rows] = word_rows(natural, batch);
    return kernels::bag_sum(table, rows, batch.lengths);
  }
  Tensor sample(const Tensor& classes, Random& random, double temperature) const override {
    return random.index(logits, classes, temperature);
  }
};

EmissionSpec table_spec(const char* name, std::vector<ValueKind> values) {
  return {
      .name = name,
      .values = std::move(values),
      .make = [](const DataShape& data, int64_t classes, const Options&) { return table_emission(data, classes, 0.5); },
      .sums_out_missing = true,
      .script = "# uses: emission_product"};
}

}  // namespace

EmissionSpec bernoulli_emission() { return table_spec("bernoulli", {ValueKind::Bit}); }
EmissionSpec categorical_emission() { return table_spec("categorical", {ValueKind::Token, ValueKind::Class}); }

std::shared_ptr<Emission> table_emission(const DataShape& data, int64_t classes, double spread) {
  switch (data.values()) {
    case ValueKind::Bit:
      return std::make_shared<BernoulliEmission>(data, classes, spread);
    case ValueKind::Token:
      return std::make_shared<WordEmission>(data.frequency, classes, spread);
    case ValueKind::Class:
      return std::make_shared<ClassEmission>(data, classes, spread);
    default:
      break;
  }
  throw ContractError("a probability table emits only bits, words or classes");
}

ImportedTables read_emission(const Json& tables, int64_t classes, int64_t words) {
  if (words > 0) return {{}, {{"emission", read_log_table(tables, "emission", {classes, words})}}};
  if (tables.contains("means")) return read_gaussian_tables(tables, classes);
  if (tables.contains("rates")) return read_poisson_tables(tables, classes);
  const bool has_levels = tables.contains("levels");
  const Tensor table = has_levels ? read_table(tables, "emission", {classes, -1, -1})
                                  : off_and_on(read_table(tables, "emission", {classes, -1}));
  return {{{"emission", has_levels ? "categorical" : "bernoulli"}},
          {{"emission", checked_log(table, "'emission'")}},
          table.size(1)};
}

}  // namespace lvzoo
