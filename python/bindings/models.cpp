// Models written in Python.
#include <lvzoo/core/error.h>
#include <lvzoo/models/distributions/categorical.h>
#include <lvzoo/models/distributions/gaussian.h>
#include <lvzoo/train/run/splits/held_tensors.h>

#include "bindings.h"

namespace lvzoo::python {
namespace {

// `adapter` is a lvzoo._model.ModelAdapter, which checks the types of what the user's methods return.
class PythonModel : public Model, public InPython {
 public:
  PythonModel(const DataShape& data, const py::object& adapter)
      : Model(data, adapter.attr("latent").cast<LatentSpace>()),
        InPython{hold(adapter)},
        can_simulate_(adapter.attr("can_simulate").cast<bool>()) {
    mirror_tensors(adapter.attr("module"), *this);
  }

  Terms log_prior(const Batch& batch, const Latents& z) const override { return call<Terms>("log_prior", batch, z); }
  Tensor log_likelihood(const Batch& batch, const Latents& z) const override {
    return call<Tensor>("log_likelihood", batch, z);
  }

  bool can_simulate() const override { return can_simulate_; }
  Simulation simulate(int64_t count, Random& random, const SimulationSettings& settings) const override {
    const torch::NoGradGuard no_gradient;
    std::pair<Tensor, Latents> drawn;
    in_python_seeded(random, options_.device(), [&] {
      drawn = adapter->attr("simulate")(count, settings.max_length, settings.temperature, settings.inputs)
                  .cast<decltype(drawn)>();
    });
    auto& [x, z] = drawn;
    for (Tensor& layer : z) layer = layer.to(options_).unsqueeze(0);
    if (latent().is_product()) {
      for (Tensor& layer : z) layer = layer.flatten(2);
      z = {as_units(z)};
    }
    return {as_batch(x.to(options_.device())), z};
  }

  // Broadcasting makes a value for each latent, each example and each of its values, where our own models multiply.
  int64_t shared_nodes_at_once(const Batch& batch) const override {
    constexpr int64_t kMostRows = 1 << 18;
    return std::max<int64_t>(1, std::min(kMostValues / batch.x.numel(), kMostRows / batch.size()));
  }
  bool exact_is_affordable() const override {
    const bool is_large = is_tensor(data().modality) && latent().is_combinatorial() &&
                          static_cast<double>(data().size) * latent().configurations() > kMostValues;
    return !is_large && Model::exact_is_affordable();
  }

  torch::TensorOptions tensor_options() const override { return options_; }
  using Model::to;
  void to(torch::Device device, torch::Dtype dtype, bool /*non_blocking*/) override {
    move_tensors(*this, device, dtype);
    options_ = torch::empty({0}, torch::device(device).dtype(dtype)).options();  // with the number of the GPU
  }

 private:
  static constexpr int64_t kMostValues = 1 << 22;

  Batch as_batch(const Tensor& x) const {
    const Modality modality = data().modality;
    if (has_vocabulary(modality)) return Batch::text_until(x.to(torch::kLong), data().end);
    if (!is_tensor(modality))
      return Batch::vectors(typed_values(x.reshape({x.size(0), -1}), modality.values, options_.dtype().toScalarType()));
    const Tensor typed = for_model(x, options_);
    return is_sequence(modality) ? Batch::sequences(typed, torch::full({x.size(0)}, x.size(1), torch::kLong))
                                 : Batch::vectors(typed);
  }

  template <typename Result>
  Result call(const char* method, const Batch& batch, const Latents& z) const {
    Latents layers = latent().is_product() ? Latents() : z;
    for (const Latents& part : latent().split(z)) layers.insert(layers.end(), part.begin(), part.end());
    Result result;
    in_python_on(batch, is_training(), method, [&] {
      result = adapter->attr(method)(for_python(batch, options_), layers, is_training()).cast<Result>();
    });
    return result;
  }

  bool can_simulate_;
  torch::TensorOptions options_ = torch::kFloat;
};

// One that can start, step and weigh. Its densities follow from those.
class SequentialPythonModel : public PythonModel, public Sequential {
 public:
  using PythonModel::PythonModel;

  Terms log_prior(const Batch& batch, const Latents& z) const override { return {log_joint_terms(batch, z).back()}; }
  Tensor log_likelihood(const Batch& batch, const Latents& z) const override {
    return log_joint_terms(batch, z).front();
  }
  Terms log_joint_terms(const Batch& batch, const Latents& z) const override {
    return stepwise_log_joint(*unrolled(batch), latent(), batch, z.front());
  }
  std::unique_ptr<Unrolled> unrolled(const Batch& batch) const override {
    return std::make_unique<Steps>(*this, batch);
  }

 private:
  class Steps : public Unrolled {
   public:
    Steps(const SequentialPythonModel& model, const Batch& batch)
        : model_(model), batch_(for_python(batch, model.tensor_options())) {}

    Past start(int64_t particles) const override { return call<Past>("start", 0, particles_ = particles); }

    std::shared_ptr<Distribution> step(int64_t t, const Past& past) const override {
      const auto parameters = call<Tensor>("step", t, past, particles_);
      if (model_.latent().is_chains())
        return std::make_shared<IndependentCategories>(parameters.unflatten(2, model_.latent().sizes));
      const auto halves = parameters.chunk(2, 2);
      return std::make_shared<Gaussian>(halves[0], halves[1]);
    }

    Tensor weigh(int64_t t, const Past& past, const Tensor& z) const override {
      return call<Tensor>("weigh", t, past, z);
    }
    Past remember(int64_t t, const Past& past, const Tensor& z) const override {
      return call<Past>("remember", t, past, z);
    }

   private:
    // The guide and the model each take the steps, and must drop the same units in them.
    template <typename Result>
    Result call(const char* method, int64_t t, const auto&... arguments) const {
      Result result;
      in_python_on(batch_, model_.is_training(), method + std::to_string(t), [&] {
        result = model_.adapter->attr(method)(model_.is_training(), batch_, t, arguments...).template cast<Result>();
      });
      return result;
    }

    const SequentialPythonModel& model_;
    Batch batch_;
    mutable int64_t particles_ = 0;
  };
};

void add_model(Registry& registry, const std::string& name, const std::string& summary, const py::dict& defaults,
               const std::string& code, const std::vector<std::string>& data_kinds, bool conditional,
               int64_t probe_size, const py::object& make) {
  std::vector<Modality> modalities(data_kinds.size());
  std::ranges::transform(data_kinds, modalities.begin(), modality_named);
  registry.add(ModelSpec{.name = name,
                         .summary = summary,
                         .modalities = modalities,
                         .options = options_from(defaults),
                         .make =
                             [make = hold(make)](const DataShape& data, const Options& options) {
                               std::shared_ptr<Model> model;
                               in_python([&] {
                                 const py::object adapter = (*make)(DataShape(data), options.values());
                                 model = adapter.attr("is_sequential").cast<bool>()
                                             ? std::make_shared<SequentialPythonModel>(data, adapter)
                                             : std::make_shared<PythonModel>(data, adapter);
                               });
                               return model;
                             },
                         .defaults = [](const Options&) { return Options{{"guide-hidden", "200"}}; },
                         .code = code,
                         .probe_size = probe_size,
                         .conditional = conditional});
}

Batch batch_of(const Tensor& x, const std::optional<Tensor>& lengths, const std::optional<Tensor>& inputs) {
  Batch batch{.x = x, .lengths = lengths.value_or(Tensor()), .inputs = inputs.value_or(Tensor())};
  if (lengths) batch.mask = (torch::arange(x.size(1), lengths->options()) < lengths->unsqueeze(1)).to(x.device());
  return batch;
}

py::tuple state_of(const LatentSpace& latent) { return py::make_tuple(latent.kind, latent.sizes, latent.parts); }

LatentSpace latent_from(const py::tuple& state) {
  return {.kind = state[0].cast<LatentKind>(),
          .sizes = state[1].cast<std::vector<int64_t>>(),
          .parts = state[2].cast<std::vector<LatentSpace>>()};
}

std::optional<Tensor> if_defined(const Tensor& tensor) {
  return tensor.defined() ? std::optional(tensor) : std::nullopt;
}

}  // namespace

void bind_models(py::module_& module) {
  py::class_<Batch>(module, "Batch", "The examples of a step.")
      .def(py::init(&batch_of), py::arg("x"), py::arg("lengths") = py::none(), py::arg("inputs") = py::none())
      .def_readonly("x", &Batch::x,
                    "Examples [B, ...], padded sequences [B, T, ...], or tokens [B, T] with the end symbol.")
      .def_property_readonly(
          "inputs", [](const Batch& batch) { return if_defined(batch.inputs); }, "What a conditional model is given.")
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
      .def_readonly("size", &DataShape::size, "Values in an example or a step, or words in the vocabulary.")
      .def_readonly("end", &DataShape::end, "The word that ends a sentence.")
      .def_readonly("frequency", &DataShape::frequency, "How often each bit is on, or each word's share.")
      .def_readonly("examples", &DataShape::examples, "In the training data.");
  py::enum_<LatentKind>(module, "LatentKind")
      .value("BITS", LatentKind::Bits)
      .value("CATEGORY", LatentKind::Category)
      .value("CATEGORIES", LatentKind::Categories)
      .value("CHAINS", LatentKind::Chains)
      .value("TREE", LatentKind::Tree)
      .value("GAUSSIAN", LatentKind::Gaussian)
      .value("PRODUCT", LatentKind::Product)
      .value("TRAJECTORY", LatentKind::Trajectory)
      .value("PROPORTIONS", LatentKind::Proportions);
  py::class_<LatentSpace>(module, "LatentSpace", "The kind and the sizes of a model's latent.")
      .def(py::init<LatentKind, std::vector<int64_t>>())
      .def_readonly("kind", &LatentSpace::kind)
      .def_readonly("sizes", &LatentSpace::sizes)
      .def_readonly("parts", &LatentSpace::parts)
      .def_static("product", &LatentSpace::product)
      .def(py::pickle(&state_of, &latent_from));
  module.def("add_model", add_model);
}

}  // namespace lvzoo::python
