#include <lvzoo/core/error.h>
#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/core/log_space.h>
#include <lvzoo/core/option_sets.h>
#include <lvzoo/models/emissions/emission.h>
#include <lvzoo/models/emissions/gaussian.h>
#include <lvzoo/models/emissions/poisson.h>
#include <lvzoo/models/emissions/product.h>
#include <lvzoo/models/emissions/tables.h>
#include <lvzoo/models/regression.h>

namespace lvzoo {

Tensor Emission::total_log_prob(const Batch& batch, const Tensor& natural) const {
  const Tensor each = log_prob(batch, natural);
  return batch.mask.defined() ? each.where(batch.mask.unsqueeze(2), 0).sum(1) : each;
}

double Emission::footprint() const {
  const Tensor parameter = parameters().front();
  const auto classes = static_cast<double>(parameter.size(0));
  return 32 * (classes + 2 * static_cast<double>(parameter.numel()) / classes);
}

int64_t Emission::free_parameters() const {
  if (is_table()) return free_entries(table_logits());
  int64_t entries = 0;
  for (const Tensor& parameter : parameters()) entries += parameter.numel();
  return entries;
}

int64_t classes_in(const Options& options, const std::string& name, const DataShape& data) {
  return options.text(name) == kAuto ? std::max<int64_t>(1, data.labels) : options.integer(name);
}

Batch drawn_sequences(const Tensor& drawn, const DataShape& data) {
  if (has_vocabulary(data.modality)) return Batch::text_until(drawn, data.end);
  return Batch::sequences(drawn, torch::full({drawn.size(0)}, drawn.size(1), torch::kLong));
}

std::vector<Option> emission_options() {
  Option option =
      Option::text("emission", "what a column is: gaussian, poisson, bernoulli or categorical; auto goes by its cells");
  option.fallback = kAuto;
  return joined({{option}, gaussian_options()});
}

Expected Emission::expected_after(const Context& /*context*/) const {
  const Tensor mean = means(), deviation = deviations();
  return {mean.defined() ? mean.unsqueeze(0) : mean, deviation.defined() ? deviation.square().unsqueeze(0) : deviation};
}

EmissionSpec usual_emission(ValueKind kind) {
  for (const auto spec : {bernoulli_emission, categorical_emission, gaussian_emission, poisson_emission}) {
    if (spec().name == traits_of(kind).emission) return spec();
  }
  throw ContractError(std::string("no emission is built in for ") + traits_of(kind).plural);
}

std::shared_ptr<Emission> make_emission(const DataShape& data, int64_t classes, const Options& options, double spread) {
  const InputRoles roles = InputRoles::of(data, options);
  if (roles.emissions || roles.lags > 0 || !data.groups.empty())
    return std::make_shared<ProductEmission>(data, classes, options);
  if (!data.emission && !has_typed_columns(data.modality)) return table_emission(data, classes, spread);
  DataShape plain = data;
  plain.input_mean = Tensor();
  return (data.emission ? *data.emission : usual_emission(data.values())).make(plain, classes, options);
}

std::pair<Tensor, Tensor> word_rows(const Tensor& log_probs, const Batch& batch) {
  const Tensor by_word = kernels::transposed(log_probs);
  if (!batch.observed.defined()) return {by_word, batch.x};
  const Tensor is_end = torch::arange(by_word.size(0), batch.x.options()).unsqueeze(1) == batch.end.value_or(-1);
  const Tensor any_word = log_sum_exp(by_word.masked_fill(is_end, kLogZero), 0);
  return {torch::cat({by_word, any_word.unsqueeze(0)}), batch.x.where(batch.observed, by_word.size(0))};
}

std::shared_ptr<Emission> register_emission(torch::nn::Module& model, std::shared_ptr<Emission> emission) {
  if (!emission->is_table()) return model.register_module("emission", std::move(emission));
  if (emission->parameters().size() != 1 || !emission->parameters().front().is_same(emission->table_logits())) {
    throw ContractError("an emission that gives table_logits must have that tensor as its only parameter");
  }
  model.register_parameter("emission", emission->table_logits());
  return emission;
}

}  // namespace lvzoo
