#include <lvzoo/core/error.h>
#include <lvzoo/core/version.h>
#include <lvzoo/train/config/setup.h>
#include <lvzoo/train/run/observer.h>
#include <lvzoo/train/store/code_identity.h>

#include <set>

#include "bindings.h"

namespace lvzoo::python {
namespace {

struct Mirror : torch::nn::Module {};

// Tied weights are registered once, or the optimizer would move them twice.
void mirror_unseen(const py::handle& module, torch::nn::Module& native, std::set<const void*>& seen) {
  for (const char* kind : {"named_parameters", "named_buffers"}) {
    for (const py::handle& item : module.attr(kind)(py::arg("recurse") = false)) {
      const auto [name, tensor] = item.cast<std::pair<std::string, Tensor>>();
      if (!seen.insert(tensor.unsafeGetTensorImpl()).second) continue;
      tensor.requires_grad() ? native.register_parameter(name, tensor) : native.register_buffer(name, tensor);
    }
  }
  for (const py::handle& item : module.attr("named_children")()) {
    const auto [name, child] = item.cast<std::pair<std::string, py::object>>();
    mirror_unseen(child, *native.register_module(name, std::make_shared<Mirror>()), seen);
  }
}

}  // namespace

Held hold(py::object object) {
  return {new py::object(std::move(object)), [](py::object* held) {
            const py::gil_scoped_acquire gil;
            delete held;
          }};
}

void in_python(const std::function<void()>& call) {
  const py::gil_scoped_acquire gil;
  try {
    call();
  } catch (py::error_already_set& error) {
    if (error.matches(py::module_::import("lvzoo._core").attr("Divergence")))
      throw Divergence(py::str(error.value()).cast<std::string>());
    throw;
  }
}

void in_python_seeded(Random& random, torch::Device device, const std::function<void()>& call) {
  const auto seed_now = [&] { return random.fork("python").next(); };
  const uint64_t seed = seed_now();
  with_initial_seed(seed, [&] { in_python(call); }, device);
  // The next call needs another seed. A call that drew from the stream leaves it just where C++ would.
  if (seed_now() == seed) random.next();
}

void in_python_on(const Batch& batch, bool training, std::string_view purpose, const std::function<void()>& call) {
  if (!training) return in_python(call);
  with_initial_seed(Random(batch.dropout.seed).fork(purpose).next(), [&] { in_python(call); }, batch.x.device());
}

Batch for_python(Batch batch, const torch::TensorOptions& options) {
  if (batch.x.is_floating_point()) batch.x = batch.x.to(options);
  return batch;
}

void mirror_tensors(const py::handle& module, torch::nn::Module& native) {
  std::set<const void*> seen;
  mirror_unseen(module, native, seen);
}

void move_tensors(torch::nn::Module& native, torch::Device device, torch::Dtype dtype) {
  for (const auto& tensors : {native.parameters(), native.buffers()}) {
    for (const Tensor& tensor : tensors)
      tensor.set_data(tensor.detach().to(device, tensor.is_floating_point() ? dtype : tensor.scalar_type()));
  }
}

std::vector<Option> options_from(const py::dict& defaults) {
  std::vector<Option> options;
  for (const auto& [key, value] : defaults) {
    const auto name = key.cast<std::string>();
    const std::string help = "declared in Python";
    if (py::isinstance<py::bool_>(value)) {
      options.push_back(Option::flag(name, help));
      options.back().fallback = value.cast<bool>() ? "true" : "false";
    } else if (py::isinstance<py::int_>(value)) {
      const auto fallback = value.cast<int64_t>();
      options.push_back(Option::integer(name, fallback, name == "samples" ? 1 : std::min<int64_t>(fallback, 0), help));
    } else if (py::isinstance<py::float_>(value)) {
      Option& option = options.emplace_back(Option::non_negative(name, value.cast<double>(), help));
      option.expects = "a number";
      option.accepts = [unsigned_ok = option.accepts](const std::string& text) {
        return unsigned_ok(text.substr(text.starts_with('-') ? 1 : 0));
      };
    } else {
      options.push_back(Option::text(name, help));
      options.back().fallback = value.cast<std::string>();
    }
  }
  return options;
}

}  // namespace lvzoo::python

// NOLINTNEXTLINE: the names and the code are the macro's
PYBIND11_MODULE(_core, module) {
  using namespace lvzoo;
  namespace py = pybind11;
  identify_by_sources();
  module.attr("version") = version();
  py::register_local_exception<Divergence>(module, "Divergence", PyExc_FloatingPointError);
  py::register_local_exception<Paused>(module, "Paused");
  py::register_local_exception<ContractError>(module, "ContractError", PyExc_RuntimeError);
  // NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11 fixes the signature
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const InputError& error) {
      py::set_error(PyExc_ValueError, py::bytes(error.what()).attr("decode")("utf-8", "replace"));
    } catch (const c10::Error& error) {
      py::set_error(PyExc_RuntimeError, error.what_without_backtrace());
    }
  });
  py::class_<Registry>(module, "Registry").def(py::init(&Registry::built_in));
  python::bind_models(module);
  python::bind_strategies(module);
  python::bind_guides(module);
  python::bind_estimators(module);
  python::bind_data(module);
  python::bind_commands(module);
}
