#include <lvzoo/core/device.h>
#include <lvzoo/core/error.h>
#include <lvzoo/train/config/settings.h>
#include <lvzoo/train/run/run.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

template <typename Make>
auto placed(const Run& run, std::string_view part, int64_t restart, Make make) {
  const MachineSettings& machine = run.settings->machine;
  const torch::Device device(machine.device);
  if (device.is_cuda() && std::max<int>(0, device.index()) >= static_cast<int>(torch::cuda::device_count())) {
    throw InputError(
        fmt::format("--device {}: no such GPU; this needs a CUDA build of LibTorch, a driver and a GPU", device.str()));
  }
  if (device.is_cuda()) {
    // TF32 keeps ten bits of each factor, which is too few for an exact score or an audit.
    at::globalContext().setAllowTF32CuBLAS(false);
    at::globalContext().setAllowTF32CuDNN(false);
  }
  decltype(make()) module;
  with_initial_seed(run.random(part, restart).next(), [&] { module = make(); });
  module->to(device, machine.precision == Precision::Float64 ? torch::kDouble : torch::kFloat);
  module->eval();
  return module;
}

}  // namespace

Run Run::build(const Setup& setup, Vocabulary vocabulary, const DataShape& shape, int64_t restart) {
  Run run{setup.for_data(shape.modality), std::move(vocabulary)};
  Options& options = run.setup.options;
  if (const std::string& size = run.setup.model.labelled_option;
      !size.empty() && options.text(size) != kAuto && options.integer(size) < shape.labels)
    options.set(size, std::to_string(shape.labels));
  run.settings = std::make_shared<RunSettings>(RunSettings::parse(options));
  run.model = placed(run, "model", restart, [&] { return run.setup.model.make(shape, options); });
  if (run.setup.uses_guide() || run.model->is_scored_by_guide()) run.guide = run.fresh_guide(restart);
  run.reset_strategy(shape, restart);
  double bytes = 0;
  for (const auto& [name, tensor] : run.weights()) bytes += static_cast<double>(tensor.nbytes());
  require_memory_on(run.model->tensor_options().device(), 12 * bytes, "training a model of this size");
  return run;
}

NamedTensors Run::weights() const {
  NamedTensors all = named_tensors(*model, "model.");
  if (guide) all.merge(named_tensors(*guide, "guide."));
  return all;
}

void Run::reset_strategy(const DataShape& shape, int64_t restart) {
  strategy = placed(*this, "strategy", restart, [&] { return setup.strategy.make(*model, shape, setup.options); });
}

std::shared_ptr<Guide> Run::fresh_guide(int64_t restart) const {
  return placed(*this, "guide", restart,
                [&] { return make_guide(*model, setup.options, setup.guide_families, setup.own_encoder); });
}

NamedTensors named_tensors(const torch::nn::Module& module, const std::string& prefix) {
  NamedTensors all;
  for (const auto& item : module.named_parameters()) all[prefix + item.key()] = item.value();
  for (const auto& item : module.named_buffers()) all[prefix + item.key()] = item.value();
  return all;
}

}  // namespace lvzoo
