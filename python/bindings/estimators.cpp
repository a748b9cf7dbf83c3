// Strategies in someone's own training loop.
#include <lvzoo/train/commands/commands.h>
#include <lvzoo/train/config/setup.h>

#include "bindings.h"

namespace lvzoo::python {
namespace {

LogJoint calling(const py::handle& log_joint) {
  return [log_joint](const Tensor& z) {
    Tensor value;
    in_python([&] { value = log_joint(z).cast<Tensor>(); });
    return value;
  };
}

std::shared_ptr<Estimator> make_estimator(const Registry& registry, const std::string& entry,
                                          const LatentSpace& latent) {
  std::shared_ptr<Estimator> estimator;
  with_initial_seed(0, [&] { estimator = std::make_shared<Estimator>(strategy_choice(registry, entry), latent); });
  return estimator;
}

// The Python module owns the state, since an optimizer must have its parameters before their sizes are known. For the
// call, the estimator's own tensors share that memory, and the gradient of each is passed on to its owner.
Tensor bound_with_state(Estimator& estimator, const NamedTensors& state, const Tensor& parameters,
                        const py::handle& log_joint, uint64_t seed, int64_t step, double progress) {
  std::vector<Tensor> own, owners;
  NamedTensors shared = state.empty() ? NamedTensors() : named_tensors(estimator, "");
  for (auto& [name, tensor] : shared) {
    tensor.mutable_grad().reset();
    tensor.set_data(state.at(name).detach());
    if (!tensor.requires_grad()) continue;
    own.push_back(tensor);
    owners.push_back(state.at(name));
  }
  Random random(seed);
  Tensor bound = estimator.bound(parameters, calling(log_joint), random, step, progress);
  for (const auto& [name, tensor] : shared) {  // a strategy in Python may have replaced a buffer
    if (!tensor.is_alias_of(state.at(name))) state.at(name).set_data(tensor.detach());
  }
  if (own.empty() || !bound.requires_grad()) return bound;
  const auto gradients = torch::autograd::grad({bound.mean()}, own, {}, /*retain_graph=*/true, /*create_graph=*/false,
                                               /*allow_unused=*/true);
  Tensor passed_on = torch::zeros({}, bound.options());
  for (size_t i = 0; i < own.size(); ++i) {
    if (gradients[i].defined()) passed_on = passed_on + (gradients[i] * owners[i]).sum();
  }
  return bound + gradient_of(passed_on);
}

Printed audit_densities(const Registry& registry, const std::vector<std::string>& entries, const LatentSpace& latent,
                        const Tensor& parameters, const py::handle& log_joint,
                        const std::vector<Tensor>& model_parameters, bool is_random, const Options::Values& values) {
  const torch::AutoGradMode with_graph(true);
  Options options;
  for (const auto& [name, value] : values) options.set(name, value);
  Observer silent;
  return printed_audit(options, [&] {
    return audit(registry, {latent, parameters, calling(log_joint), model_parameters, is_random}, entries, options,
                 silent);
  });
}

}  // namespace

void bind_estimators(py::module_& module) {
  py::class_<Estimator, std::shared_ptr<Estimator>>(module, "Estimator")
      .def("tensors", [](const Estimator& estimator) { return named_tensors(estimator, ""); })
      .def("bound", bound_with_state, WithoutGil());
  module.def("make_estimator", make_estimator, WithoutGil());
  module.def("why_no_estimator", [](const Registry& registry, const std::string& entry, const LatentSpace& latent) {
    return Estimator::why_not(strategy_choice(registry, entry), latent);
  });
  module.def("audit_densities", audit_densities, WithoutGil());
}

}  // namespace lvzoo::python
