#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/models/networks/given_inputs.h>

namespace lvzoo {

GivenInputs::GivenInputs(const DataShape& data, int64_t prior_size, int64_t emission_size) {
  const auto [centre, scale] = data.input_units_for_nets();
  units_ = register_module("units", std::make_shared<Standardizer>(centre, scale));
  const double spread = 0.5 / std::sqrt(data.inputs());
  if (prior_size > 0) prior_ = register_parameter("prior", initial_weights({prior_size, data.inputs()}, spread));
  if (emission_size > 0)
    emission_ = register_parameter("emission", initial_weights({emission_size, data.inputs()}, spread));
}

Tensor GivenInputs::shift(const Tensor& weight, const Tensor& inputs) const {
  if (!weight.defined() || !inputs.defined()) return {};
  return kernels::linear(units_->standardize(inputs).to(weight.dtype()), weight, {});
}

std::shared_ptr<GivenInputs> register_inputs(torch::nn::Module& model, const DataShape& data, const InputRoles& roles,
                                             int64_t prior_size, int64_t emission_size) {
  if (data.inputs() == 0) return nullptr;
  return model.register_module("by_inputs", std::make_shared<GivenInputs>(data, roles.latent ? prior_size : 0,
                                                                          roles.emissions ? emission_size : 0));
}

}  // namespace lvzoo
