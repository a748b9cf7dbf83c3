// p(x | k, u) = prod_g p_g(x_g | k, u): one emission for each kind of column, independent given the class.
//
// The regressors u are the inputs, if they affect the emissions, and then the columns of each of the last --lags steps:
// reals as they are, counts as log(1 + x), and classes as indicators. A step is scored only if all its lags are known,
// so the first steps of a sequence are conditioned on. Each part gets u, standardized, as its inputs.
#pragma once

#include <lvzoo/models/emissions/emission.h>
#include <lvzoo/models/regression.h>

namespace lvzoo {

class ProductEmission : public Emission {
 public:
  ProductEmission(const DataShape& data, int64_t classes, const Options& options);

  // Those of the parts, flattened and side by side.
  Tensor natural_parameters() const override;
  Tensor log_prob(const Batch& batch, const Tensor& natural) const override;
  Tensor sample(const Tensor& classes, Random& random, double temperature) const override;
  Tensor sample_after(const Context& context, const Tensor& classes, Random& random, double temperature) const override;

  Expected expected_after(const Context& context) const override;
  Tensor means() const override { return expected_after({}).means.squeeze(0); }
  Tensor deviations() const override;
  Tensor correlations() const override;
  Tensor slopes() const override;
  Tensor scored_steps(const Batch& batch) const override;
  Tensor degenerate() const override;
  int64_t free_parameters() const override;
  double footprint() const override;
  Json tables() const override;

  bool can_maximize() const override { return true; }
  void maximize(const Tensor& statistics) override;

  // A column, and for classes a level, that each lag contributes a regressor for.
  struct Lagged {
    int64_t column, level;
    ValueKind kind;
  };
  const std::vector<Lagged>& lagged() const { return lagged_; }
  const InputRoles& roles() const { return roles_; }
  const std::vector<DataShape>& groups() const { return groups_; }
  // Undefined if there are no regressors.
  Tensor regressor_means() const { return units_ ? units_->centre() : Tensor(); }

 private:
  Tensor as_regressors(const Tensor& vectors) const;
  Tensor standard_regressors(const Tensor& inputs, const std::vector<Tensor>& lags, torch::IntArrayRef rows) const;
  Tensor regressors_of(const Batch& batch) const;
  Context for_parts(const Context& context) const;
  std::vector<Tensor> by_part(const Tensor& natural) const;
  // What each part says of its own columns, [n, K, columns, ...], in the places of those columns.
  Tensor assembled(const std::function<Tensor(const Emission&, const DataShape&)>& of_part, bool has_levels,
                   double absent) const;
  torch::TensorOptions options() const { return parameters().front().options(); }

  InputRoles roles_;
  int64_t width_, inputs_, levels_ = 1;
  ValueKind values_;
  double smoothing_;
  std::vector<DataShape> groups_;
  std::vector<std::shared_ptr<Emission>> parts_;
  std::vector<std::vector<int64_t>> natural_shapes_;
  std::vector<Lagged> lagged_;
  std::shared_ptr<Standardizer> units_;
};

}  // namespace lvzoo
