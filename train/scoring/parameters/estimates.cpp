#include <lvzoo/models/emissions/product.h>
#include <lvzoo/train/scoring/parameters/estimates.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

Tensor plain_doubles(const Tensor& values) {
  return values.defined() ? values.to(torch::kCPU, torch::kDouble) : values;
}

class EstimateList {
 public:
  EstimateList(const Model& model, const Names& names)
      : model_(model), names_(names), columns_(names.column_titles(model.data().size)) {}

  std::vector<ParameterEstimate> list(const WeightedInputs& inputs) {
    add_latent(latent_tables(model_, inputs), dynamic_cast<const Tabular&>(model_).input_table());
    add_columns(*model_.emission());
    if (const auto* product = dynamic_cast<const ProductEmission*>(model_.emission())) add_regressions(*product);
    return std::move(all_);
  }

 private:
  int64_t classes() const { return model_.latent().sizes.back(); }
  ValueKind kind_of(size_t column) const {
    return names_.kinds.empty() ? model_.data().values() : names_.kinds[column];
  }

  void add(int64_t of_class, const char* parameter, const std::string& column, const std::string& level, double value) {
    all_.push_back({names_.title_of(of_class), parameter, column, level, "", value});
  }

  // `at_means` is the linear predictor where the regressors are at their `means`.
  void add_coefficients(int64_t of_class, const std::string& column, const std::string& level, double at_means,
                        const Tensor& slopes, const Tensor& means, const std::vector<std::string>& regressors) {
    const ParameterEstimate shared{names_.title_of(of_class), "coefficient", column, level};
    for (int64_t i = -1; i < slopes.size(0); ++i) {
      ParameterEstimate& each = all_.emplace_back(shared);
      each.input = i < 0 ? "(intercept)" : regressors[i];
      each.value = i < 0 ? at_means - slopes.dot(means).item<double>() : slopes.accessor<double, 1>()[i];
    }
  }

  void add_latent(const std::vector<Tensor>& tables, const InputTable* table) {
    const bool is_chain = model_.latent().is_per_position();
    for (int64_t k = 0; k < classes() && classes() > 1; ++k) {
      add(k, is_chain ? "start" : "weight", "", "", tables[0].accessor<double, 1>()[k]);
      for (int64_t to = 0; is_chain && to < classes(); ++to)
        add(k, "transition", "", names_.title_of(to), tables[1].accessor<double, 2>()[k][to]);
    }
    if (table == nullptr) return;
    const Tensor at_means = plain_doubles(table->intercepts()).view({-1, classes()});
    const Tensor slopes =
        plain_doubles(table->slopes() / table->units().scale()).view({at_means.size(0), classes(), -1});
    for (int64_t from = 0; from < at_means.size(0); ++from) {
      for (int64_t to = 1; to < classes(); ++to) {
        add_coefficients(is_chain ? from : to, is_chain ? "(transition)" : "(prior)",
                         is_chain ? names_.title_of(to) : "", (at_means[from][to] - at_means[from][0]).item<double>(),
                         slopes[from][to] - slopes[from][0], plain_doubles(table->units().centre()),
                         names_.input_titles());
      }
    }
  }

  void add_columns(const Emission& emission) {
    if (!emission.means().defined()) return;
    const Tensor means = torch::atleast_3d(plain_doubles(emission.means()));
    const Tensor deviations = plain_doubles(emission.deviations()),
                 correlations = plain_doubles(emission.correlations());
    for (int64_t k = 0; k < classes(); ++k) {
      for (int64_t i = 0; i < std::ssize(columns_); ++i) {
        const auto mean = means.accessor<double, 3>()[k][i];
        if (kind_of(i) != ValueKind::Class) add(k, "mean", columns_[i], "", mean[0]);
        for (int64_t level = 1; kind_of(i) == ValueKind::Class && level < std::ssize(names_.levels[i]); ++level)
          add(k, "probability", columns_[i], names_.levels[i][level], mean[level]);
        if (kind_of(i) != ValueKind::Real) continue;
        if (deviations.defined()) add(k, "deviation", columns_[i], "", deviations.accessor<double, 2>()[k][i]);
        for (int64_t other = 0; correlations.defined() && other < i; ++other) {
          if (kind_of(other) == ValueKind::Real)
            add(k, "correlation", columns_[i], columns_[other], correlations.accessor<double, 3>()[k][i][other]);
        }
      }
    }
  }

  std::vector<std::string> regressors_of(const ProductEmission& emission) const {
    std::vector<std::string> titles = emission.roles().emissions ? names_.input_titles() : std::vector<std::string>();
    for (int64_t lag = 1; lag <= emission.roles().lags; ++lag) {
      for (const auto& [column, level, kind] : emission.lagged()) {
        const std::string past = fmt::format("{}[t-{}]", columns_[column], lag);
        titles.push_back(kind == ValueKind::Class   ? past + "=" + names_.levels[column][level]
                         : kind == ValueKind::Count ? "log1p " + past
                                                    : past);
      }
    }
    return titles;
  }

  void add_regressions(const ProductEmission& emission) {
    const Tensor slopes = plain_doubles(emission.slopes()), centre = plain_doubles(emission.regressor_means());
    if (!slopes.defined()) return;
    const Tensor means = torch::atleast_3d(plain_doubles(emission.means()));
    const std::vector<std::string> regressors = regressors_of(emission);
    for (int64_t k = 0; k < classes(); ++k) {
      for (int64_t i = 0; i < std::ssize(columns_); ++i) {
        const auto mean = means.accessor<double, 3>()[k][i];
        if (kind_of(i) != ValueKind::Class) {
          const double linked = kind_of(i) == ValueKind::Real
                                    ? mean[0]
                                    : std::log(mean[0] / (kind_of(i) == ValueKind::Bit ? 1 - mean[0] : 1));
          add_coefficients(k, columns_[i], "", linked, slopes[k][i][0], centre, regressors);
        }
        for (int64_t level = 2; kind_of(i) == ValueKind::Class && level < std::ssize(names_.levels[i]); ++level) {
          add_coefficients(k, columns_[i], names_.levels[i][level], std::log(mean[level] / mean[1]),
                           slopes[k][i][level] - slopes[k][i][1], centre, regressors);
        }
      }
    }
  }

  const Model& model_;
  const Names& names_;
  std::vector<std::string> columns_;
  std::vector<ParameterEstimate> all_;
};

}  // namespace

WeightedInputs inputs_by_origin(const Model& model, const EncodedDataset& examples) {
  constexpr int64_t kBatchSize = 1024;
  constexpr double kLeastWeight = 1e-30;  // a state that is never visited gets the plain average
  const torch::NoGradGuard no_gradient;
  if (dynamic_cast<const Tabular&>(model).input_table() == nullptr) return {};
  std::vector<Tensor> values, weights;
  for (const Rows& rows : examples.all_in_batches(kBatchSize, model)) {
    const Batch batch = examples.batch(rows, model.tensor_options());
    if (model.latent().is_per_position()) {
      const Tensor has_next = batch.mask.roll(-1, 1);
      has_next.select(1, -1).fill_(false);
      const Tensor states = model.posterior(batch)->marginals().reshape({batch.size(), batch.positions(), -1});
      values.push_back(batch.inputs.index({batch.mask}));
      weights.push_back(plain_doubles((states * has_next.unsqueeze(2)).index({batch.mask})));
    } else {
      values.push_back(batch.is_sequence() ? batch.inputs.select(1, 0) : batch.inputs);
      weights.push_back(torch::ones({batch.size(), 1}, torch::kDouble));
    }
  }
  const Tensor all = torch::cat(weights).nan_to_num() + kLeastWeight;
  return {torch::cat(values), all / all.sum(0)};
}

std::vector<Tensor> latent_tables(const Model& model, const WeightedInputs& inputs) {
  const torch::NoGradGuard no_gradient;
  const auto& tabular = dynamic_cast<const Tabular&>(model);
  std::vector<Tensor> tables = tabular.table_logits();
  tables.resize(model.latent().is_per_position() ? 2 : 1);
  for (Tensor& table : tables) table = plain_doubles(table).softmax(-1);
  if (const InputTable* table = tabular.input_table()) {
    const Tensor each = table->log_probs(table->natural_parameters(), inputs.values.to(table->slopes().device()));
    tables.back() =
        (plain_doubles(each).exp().view({each.size(0), inputs.shares.size(1), -1}) * inputs.shares.unsqueeze(2))
            .sum(0)
            .view_as(tables.back());
  }
  return tables;
}

std::vector<ParameterEstimate> estimates_of(const Model& model, const Names& names, const WeightedInputs& inputs) {
  const torch::NoGradGuard no_gradient;
  return EstimateList(model, names).list(inputs);
}

}  // namespace lvzoo
