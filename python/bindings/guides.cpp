// Encoders written in Python.
#include <lvzoo/core/error.h>
#include <lvzoo/inference/guides/product.h>

#include "bindings.h"

namespace lvzoo::python {
namespace {

// `adapter` is a lvzoo._encoder.EncoderAdapter. It gives the variational parameters of each part of the latent, as a
// tensor or as a function of the earlier parts.
class PythonGuide : public Guide, public InPython {
 public:
  PythonGuide(const py::object& adapter, std::shared_ptr<Family> family)
      : Guide(std::move(family)), InPython{hold(adapter)} {
    mirror_tensors(adapter.attr("module"), *register_module("encoder", std::make_shared<torch::nn::Module>()));
  }

  Tensor encode(const Batch& batch) const override {
    std::vector<Tensor> parts;
    for (const auto& part : parts_of(batch)) {
      if (!std::holds_alternative<Tensor>(part))
        throw InputError(
            "gaps and semi-amortized refine q's parameters, so the encoder must give them as tensors, and not by a "
            "function");
      parts.push_back(std::get<Tensor>(part));
    }
    return parts.size() == 1 ? parts.front() : torch::cat(parts, -1);
  }

  std::shared_ptr<Distribution> forward(const Batch& batch) const override {
    const auto* product = dynamic_cast<const ProductFamily*>(&family());
    if (product == nullptr) return Guide::forward(batch);
    std::vector<PartParameters> parameters;
    for (const auto& part : parts_of(batch)) {
      parameters.emplace_back([part, batch, training = is_training(), type = options_.dtype()](const Latents& earlier) {
        if (std::holds_alternative<Tensor>(part)) return std::get<Tensor>(part);
        Tensor given;
        in_python_on(batch, training, "part " + std::to_string(earlier.size()),
                     [&] { given = (*std::get<Held>(part))(earlier).cast<Tensor>(); });
        return given.to(type);
      });
    }
    return product->in_turn(batch, parameters);
  }

  using Guide::to;
  void to(torch::Device device, torch::Dtype dtype, bool /*non_blocking*/) override {
    move_tensors(*this, device, dtype);
    options_ = torch::device(device).dtype(dtype);
  }

 private:
  std::vector<std::variant<Tensor, Held>> parts_of(const Batch& batch) const {
    std::vector<std::variant<Tensor, Held>> parts;
    in_python_on(batch, is_training(), "encoder", [&] {
      for (const py::handle& part : adapter->attr("encode")(for_python(batch, options_), is_training())) {
        if (THPVariable_Check(part.ptr())) {
          parts.emplace_back(part.cast<Tensor>().to(options_.dtype()));
        } else {
          parts.emplace_back(hold(part.cast<py::object>()));
        }
      }
    });
    return parts;
  }

  torch::TensorOptions options_ = torch::kFloat;
};

void set_encoder(Registry& registry, const std::string& code, const py::object& make) {
  const auto make_guide = [make = hold(make)](const Model& model, std::shared_ptr<Family> family) {
    std::shared_ptr<Guide> guide;
    in_python([&] {
      const py::object adapter = (*make)(LatentSpace(model.latent()), family->inputs());
      guide = std::make_shared<PythonGuide>(adapter, std::move(family));
    });
    return guide;
  };
  registry.set(OwnEncoder{make_guide, code});
}

}  // namespace

void bind_guides(py::module_& module) { module.def("set_encoder", set_encoder); }

}  // namespace lvzoo::python
