// lvzoo._core: the library as the package sees it. Each file binds one part.
#pragma once

#include <lvzoo/train/config/registry.h>
#include <lvzoo/train/results/audit.h>

#include <pybind11/stl.h>
#include <torch/csrc/autograd/python_variable.h>
#include <torch/csrc/utils/pybind.h>

namespace lvzoo::python {

namespace py = pybind11;

// For bound functions: LibTorch's autograd must not hold the GIL, and other threads may have use for it.
using WithoutGil = py::call_guard<py::gil_scoped_release>;

// A Python object that any thread may copy and drop without the GIL.
using Held = std::shared_ptr<py::object>;
Held hold(py::object object);

// Runs `call` with the GIL. A Divergence that has passed through Python comes out as one again.
void in_python(const std::function<void()>& call);
// The same, with PyTorch's own generator seeded from `random`, so that torch.rand is repeatable too.
void in_python_seeded(Random& random, torch::Device device, const std::function<void()>& call);

// Registers the parameters and buffers of a Python torch.nn.Module in `native`, under the same names.
void mirror_tensors(const py::handle& module, torch::nn::Module& native);
// Module::to, for such a module: it leaves integers as they are.
void move_tensors(torch::nn::Module& native, torch::Device device, torch::Dtype dtype);

// The same as in_python. In training, whatever the call drops follows from the batch's seed and from `purpose`.
void in_python_on(const Batch& batch, bool training, std::string_view purpose, const std::function<void()>& call);
// The batch as a Python module reads it, with real numbers in the module's own type.
Batch for_python(Batch batch, const torch::TensorOptions& options);

// A model or a guide whose work a Python object does.
struct InPython {
  Held adapter;
};

// From the keyword defaults of a constructor, as {name: bool, int, float or str}.
std::vector<Option> options_from(const py::dict& defaults);

// The JSON, the text that the command line prints, and any page.
using Printed = std::tuple<std::string, std::string, std::optional<std::string>>;
std::string as_text(const Json& json);
// Runs an audit, and writes its files if there is an `out`.
Printed printed_audit(const Options& options, const std::function<AuditResult()>& audit);

void bind_strategies(py::module_& module);
void bind_models(py::module_& module);
void bind_guides(py::module_& module);
void bind_estimators(py::module_& module);
void bind_data(py::module_& module);
void bind_commands(py::module_& module);

}  // namespace lvzoo::python
