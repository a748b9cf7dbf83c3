// Models written in Python.
#include <lvzoo/core/error.h>

#include "bindings.h"

namespace lvzoo::python {
namespace {

// `adapter` is a lvzoo._model.ModelAdapter, which checks the types of what the user's methods return.
class PythonModel : public Model {
 public:
  PythonModel(const DataShape& data, const py::object& adapter)
      : Model(data, adapter.attr("latent").cast<LatentSpace>()), adapter_(hold(adapter)) {
    mirror_tensors(adapter.attr("module"), *this);
  }

  Terms log_prior(const Batch& batch, const Latents& z) const override { return call<Terms>("log_prior", batch, z); }
  Tensor log_likelihood(const Batch& batch, const Latents& z) const override {
    return call<Tensor>("log_likelihood", batch, z);
  }

  Simulation simulate(int64_t count, Random& random, const SimulationSettings& settings) const override {
    const torch::NoGradGuard no_gradient;
    std::pair<Tensor, Latents> drawn;
    in_python_seeded(random, [&] {
      drawn = adapter_->attr("simulate")(count, settings.max_length, settings.temperature).cast<decltype(drawn)>();
    });
    auto& [x, z] = drawn;
    for (Tensor& layer : z) layer = layer.to(tensor_options()).unsqueeze(0);
    return {has_vocabulary(data().modality) ? Batch::text_until(x.to(torch::kLong), data().end)
                                            : Batch::bits(x.to(tensor_options())),
            z};
  }

  using Model::to;
  void to(torch::Device device, torch::Dtype dtype, bool /*non_blocking*/) override {
    move_tensors(*this, device, dtype);
  }

 private:
  template <typename Result>
  Result call(const char* method, const Batch& batch, const Latents& z) const {
    Result result;
    in_python([&] { result = adapter_->attr(method)(Batch(batch), z).cast<Result>(); });
    return result;
  }

  Held adapter_;
};

void add_model(Registry& registry, const std::string& name, const std::string& summary, const py::dict& defaults,
               const std::string& code, const std::string& data_kind, int64_t probe_size, const py::object& make) {
  registry.add(ModelSpec{
      .name = name,
      .summary = summary,
      .modalities = {modality_named(data_kind)},
      .options = options_from(defaults),
      .make =
          [make = hold(make)](const DataShape& data, const Options& options) {
            std::shared_ptr<Model> model;
            in_python([&] { model = std::make_shared<PythonModel>(data, (*make)(DataShape(data), options.values())); });
            return model;
          },
      .code = code,
      .probe_size = probe_size});
}

std::optional<Tensor> if_defined(const Tensor& tensor) {
  return tensor.defined() ? std::optional(tensor) : std::nullopt;
}

}  // namespace

void bind_models(py::module_& module) {
  py::class_<Batch>(module, "Batch", "The examples of a step.")
      .def_readonly("x", &Batch::x, "Bits [B, D] as floats, or tokens [B, T] with the end symbol.")
      .def_property_readonly(
          "lengths", [](const Batch& batch) { return if_defined(batch.lengths); }, "[B], for sequences.")
      .def_property_readonly(
          "mask", [](const Batch& batch) { return if_defined(batch.mask); },
          "[B, T], true before each sequence's length.")
      .def_property_readonly(
          "rows", [](const Batch& batch) { return if_defined(batch.rows); },
          "[B]: each example's place in the training data.")
      .def("__len__", &Batch::size);
  py::class_<DataShape>(module, "DataShape", "What is known of the data when a model or a strategy is built.")
      .def_readonly("size", &DataShape::size, "Bits in an example, or words in the vocabulary.")
      .def_readonly("end", &DataShape::end, "The word that ends a sentence.")
      .def_readonly("frequency", &DataShape::frequency, "How often each bit is on, or each word's share.")
      .def_readonly("examples", &DataShape::examples, "In the training data.");
  py::enum_<LatentKind>(module, "LatentKind")
      .value("BITS", LatentKind::Bits)
      .value("CATEGORY", LatentKind::Category)
      .value("CATEGORIES", LatentKind::Categories)
      .value("CHAINS", LatentKind::Chains)
      .value("TREE", LatentKind::Tree)
      .value("GAUSSIAN", LatentKind::Gaussian);
  py::class_<LatentSpace>(module, "LatentSpace", "The kind and the sizes of a model's latent.")
      .def(py::init<LatentKind, std::vector<int64_t>>())
      .def_readonly("kind", &LatentSpace::kind)
      .def_readonly("sizes", &LatentSpace::sizes);
  module.def("add_model", add_model);
}

}  // namespace lvzoo::python
