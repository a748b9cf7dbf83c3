#include <lvzoo/models/emissions/emission.h>
#include <lvzoo/models/support/error.h>

namespace lvzoo {

Tensor Emission::total_log_prob(const Batch& batch, const Tensor& natural) const {
  const Tensor each = log_prob(batch, natural);
  return batch.mask.defined() ? each.where(batch.mask.unsqueeze(2), 0).sum(1) : each;
}

Option emission_option() {
  Option option = Option::text("emission", "p(value | class); auto is bernoulli for bits and categorical for text");
  option.fallback = "auto";
  return option;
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
