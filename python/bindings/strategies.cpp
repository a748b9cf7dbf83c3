// Strategies written in Python, and what they see of a step.
#include <lvzoo/core/error.h>

#include <c10/util/ScopeExit.h>
#include <fmt/format.h>

#include "bindings.h"

namespace lvzoo::python {
namespace {

// Python may keep a step for longer than what it refers to lives.
struct StepHandle {
  const Step* live;

  const Step& get() const {
    if (live == nullptr) throw ContractError("a step can be used only during the call of `objective` that got it");
    return *live;
  }
};

// Calls whichever of `bits`, `category` and `noise` the object has.
class PythonSampler : public Sampler {
 public:
  PythonSampler(Random& random, const py::handle& sampler) : Sampler(random), sampler_(sampler) {
    in_python([&] { pathwise_ = py::getattr(sampler, "pathwise", py::bool_(false)).cast<bool>(); });
  }

  Tensor bits(const Tensor& logits, torch::IntArrayRef shape) override {
    const Tensor value = ask("bits", shape, [&] { return logits.expand(shape); });
    return value.defined() ? value : Sampler::bits(logits, shape);
  }
  Tensor category(const Tensor& logits, torch::IntArrayRef shape) override {
    const Tensor value = ask("category", shape, [&] { return logits.expand(shape); });
    return value.defined() ? value : Sampler::category(logits, shape);
  }
  Tensor noise(torch::IntArrayRef shape, const torch::TensorOptions& options) override {
    const Tensor plain = Sampler::noise(shape, options);
    const Tensor value = ask("noise", shape, [&] { return Tensor(plain); });
    return value.defined() ? value : plain;
  }
  bool pathwise() const override { return pathwise_; }

 private:
  Tensor ask(const char* method, torch::IntArrayRef shape, const std::function<Tensor()>& argument) const {
    Tensor value;
    in_python([&] {
      if (!py::hasattr(sampler_, method)) return;
      const Tensor given = argument();
      const py::object returned = sampler_.attr(method)(given);
      if (!THPVariable_Check(returned.ptr()) || returned.cast<Tensor>().sizes() != shape)
        throw ContractError(
            fmt::format("the sampler's `{}` must return a tensor of the shape that it is given", method));
      value = returned.cast<Tensor>().to(given.dtype());
    });
    return value;
  }

  py::handle sampler_;
  bool pathwise_ = false;
};

// `adapter` is a lvzoo._strategy.StrategyAdapter.
class PythonStrategy : public Strategy {
 public:
  explicit PythonStrategy(const py::object& adapter) : adapter_(hold(adapter)) {
    mirror_tensors(adapter.attr("module"), *this);
    const auto samples = adapter.attr("module").attr("bound_samples").cast<std::optional<int64_t>>();
    target_ = {samples ? Target::Kind::Bound : Target::Kind::Other, samples.value_or(1)};
  }

  Objective objective(const Step& step) override {
    const auto handle = std::make_shared<StepHandle>(&step);
    const auto expire = c10::make_scope_exit([&] { handle->live = nullptr; });
    Objective objective;
    in_python_seeded(step.random, step.batch.x.device(),
                     [&] { objective = adapter_->attr("objective")(handle).cast<Objective>(); });
    return objective;
  }
  Target model_target() const override { return target_; }

  using Strategy::to;
  void to(torch::Device device, torch::Dtype dtype, bool /*non_blocking*/) override {
    move_tensors(*this, device, dtype);
  }

 private:
  Held adapter_;
  Target target_;
};

void add_strategy(Registry& registry, const std::string& name, const std::string& summary, const py::dict& defaults,
                  const std::string& code, const std::vector<LatentKind>& latents, const py::object& make) {
  registry.add(StrategySpec{.name = name,
                            .summary = summary,
                            .options = options_from(defaults),
                            .make =
                                [make = hold(make)](Model& model, const DataShape& data, const Options& options) {
                                  std::shared_ptr<Strategy> strategy;
                                  in_python([&] {
                                    strategy = std::make_shared<PythonStrategy>(
                                        (*make)(LatentSpace(model.latent()), DataShape(data), options.values()));
                                  });
                                  return strategy;
                                },
                            .refusal = [latents](const Model& model, const Options&) -> Refusal {
                              if (latents.empty() || std::ranges::count(latents, model.latent().kind) > 0)
                                return std::nullopt;
                              return "it is not written for " + name_of(model.latent().kind);
                            },
                            .code = code});
}

Latents as_layers(const std::variant<Tensor, Latents>& z) {
  return std::holds_alternative<Tensor>(z) ? Latents{std::get<Tensor>(z)} : std::get<Latents>(z);
}

Scored draw_with(const StepHandle& handle, int64_t samples, const py::handle& sampler) {
  const Step& step = handle.get();
  if (sampler.is_none()) return draw_and_score(step, samples);
  PythonSampler calling(step.random, sampler);
  return draw_and_score(step, samples, calling);
}

Scored score_given(const StepHandle& handle, const std::variant<Tensor, Latents>& given,
                   std::shared_ptr<Distribution> q) {
  const Step& step = handle.get();
  const Latents z = as_layers(given);
  step.model.latent().check(z, "the z given to `score`");
  if (!q) q = step.guide->forward(step.batch);
  return score(step, q, {z, q->log_prob(z)});
}

Tensor logits_of(const Distribution& q) {
  const NamedTensors tensors = q.parameter_tensors();
  if (!tensors.contains("logits")) throw py::attribute_error("this q has no logits; see its `parameters`");
  return tensors.at("logits");
}

void bind_draws(py::module_& module) {
  py::class_<Distribution, std::shared_ptr<Distribution>>(module, "Distribution",
                                                          "q(z | x) for each example of a batch.")
      .def_property_readonly("logits", logits_of, "Of bits or categories; in a deep net, those of the first layer.")
      .def_property_readonly("parameters", &Distribution::parameter_tensors,
                             R"(By name, such as "mean" and "log_scale".)")
      .def(
          "log_prob",
          [](const Distribution& q, const std::variant<Tensor, Latents>& z) { return total(q.log_prob(as_layers(z))); },
          py::arg("z"), WithoutGil(), "[samples, batch]");
  py::class_<Objective>(module, "Objective", "A surrogate to maximize, and the value [batch] to report.")
      .def(py::init([](const Tensor& surrogate, const Tensor& value) { return Objective{surrogate, value.detach()}; }),
           py::arg("surrogate"), py::arg("value"));
  py::class_<Scored>(module, "Scored", "Samples from q with their scores, each [samples, batch].")
      .def_readonly("q", &Scored::q)
      .def_readonly("z", &Scored::z, "One tensor [samples, batch, ...] for each layer.")
      .def_readonly("log_p", &Scored::log_p, "log p(x, z)")
      .def_readonly("log_q", &Scored::log_q, "log q(z | x)")
      .def_readonly("log_weight", &Scored::log_weight, "log_p - log_q, with the KL weight applied.")
      .def_readonly("model_terms", &Scored::model_terms, "The likelihood, and then the prior by layer.")
      .def_readonly("guide_terms", &Scored::guide_terms, "log q by layer.")
      .def("with_elbo", &Scored::with_elbo, py::arg("surrogate"), "The Objective that reports the ELBO.")
      .def("with_importance_bound", &Scored::with_importance_bound, py::arg("surrogate"),
           "The Objective that reports the bound of all the samples.");
}

}  // namespace

void bind_strategies(py::module_& module) {
  bind_draws(module);
  py::class_<StepHandle, std::shared_ptr<StepHandle>>(module, "Step", "One batch, with the model and the guide.")
      .def_property_readonly("batch", [](const StepHandle& step) { return step.get().batch; })
      .def_property_readonly(
          "index", [](const StepHandle& step) { return step.get().index; }, "Batches before this one.")
      .def_property_readonly("kl_weight", [](const StepHandle& step) { return step.get().kl_weight; })
      .def_property_readonly(
          "progress", [](const StepHandle& step) { return step.get().progress; },
          "The share of the budget that is used.")
      .def(
          "guide", [](const StepHandle& step) { return step.get().guide->forward(step.get().batch); }, WithoutGil(),
          "Runs the guide on the batch, and returns q.")
      .def("draw_and_score", draw_with, py::arg("samples") = 1, py::arg("sampler") = py::none(), WithoutGil(),
           "Draws from q: hard values with no gradient, unless a sampler makes them.")
      .def("score", score_given, py::arg("z"), py::arg("q") = nullptr, WithoutGil(),
           "Scores a z of your own, which may be fractional. Passing q saves running the guide again.");
  module.def("gradient_only_in", gradient_only_in, py::arg("objective"), py::arg("parameters"), WithoutGil(),
             "A zero with the gradient of the mean of `objective` in `parameters`, and in nothing else.");
  module.def("add_strategy", add_strategy);
}

}  // namespace lvzoo::python
