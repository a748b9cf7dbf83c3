#include <lvzoo/models/distributions/distribution.h>
#include <lvzoo/models/distributions/log_space.h>
#include <lvzoo/models/emissions/tables.h>
#include <lvzoo/models/kernels/kernels.h>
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
  Tensor probabilities() const override { return logits.to(torch::kDouble).softmax(-1); }

 protected:
  Tensor logits;
};

class BernoulliEmission : public TableEmission {
 public:
  BernoulliEmission(const Tensor& frequency, int64_t classes, double spread)
      : TableEmission(off_and_on(frequency), classes, spread) {}

  Tensor log_prob(const Batch& batch, const Tensor& natural) const override {
    return selected(off_and_on(batch.x).flatten(1).mm(selectable(natural).flatten(1).t()));
  }
  Tensor sample(const Tensor& classes, Random& random, double temperature) const override {
    const Tensor rows = classes.unsqueeze(-1) * logits.size(1) + torch::arange(logits.size(1), classes.options());
    return random.index(logits.flatten(0, 1), rows, temperature).to(logits.dtype());
  }
  Tensor probabilities() const override { return TableEmission::probabilities().select(2, 1); }
};

class CategoricalEmission : public TableEmission {
 public:
  using TableEmission::TableEmission;

  Tensor log_prob(const Batch& batch, const Tensor& natural) const override {
    return torch::embedding(kernels::transposed(natural), batch.x);
  }
  Tensor total_log_prob(const Batch& batch, const Tensor& natural) const override {
    return kernels::bag_sum(kernels::transposed(natural), batch.x, batch.lengths);
  }
  Tensor sample(const Tensor& classes, Random& random, double temperature) const override {
    return random.index(logits, classes, temperature);
  }
};

template <typename Table>
EmissionSpec table_spec(const char* name, ValueKind values, double spread) {
  return {name, values, [spread](const DataShape& data, int64_t classes) {
            return std::make_shared<Table>(data.frequency, classes, spread);
          }};
}

}  // namespace

EmissionSpec table_emission(ValueKind values, double spread) {
  switch (values) {
    case ValueKind::Bit:
      return table_spec<BernoulliEmission>("bernoulli", values, spread);
    case ValueKind::Token:
      return table_spec<CategoricalEmission>("categorical", values, spread);
  }
  throw std::logic_error("unknown kind of value");
}

}  // namespace lvzoo
