#include <lvzoo/inference/diagnostics/posterior.h>
#include <lvzoo/inference/likelihood/importance.h>
#include <lvzoo/inference/particles/filter.h>
#include <lvzoo/models/grammars/grammar_model.h>
#include <lvzoo/models/structures/quadrature.h>
#include <lvzoo/train/export/self_check.h>
#include <lvzoo/train/run/generate.h>
#include <lvzoo/train/scoring/likelihood/evaluator.h>

#include <fmt/format.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/serialization/import.h>

#include <sstream>

namespace lvzoo {
namespace {

constexpr int64_t kLongestSentence = 40;

// Draws from LibTorch's global generator just as the scripts do. Under one seed both sides then see the same latents,
// and an estimate can be checked as tightly as an exact score.
class ScriptNoise : public Random {
 public:
  ScriptNoise() : Random(0) {}

  Tensor bits(const Tensor& logits, torch::IntArrayRef shape) override {
    return (torch::rand(shape, logits.options()) < logits.sigmoid()).to(logits.dtype());
  }
  Tensor category(const Tensor& logits, torch::IntArrayRef shape) override {
    const Tensor drawn = logits.expand(shape).reshape({-1, shape.back()}).softmax(1).multinomial(1);
    return indicators(drawn, shape.back(), logits.options()).view(shape);
  }
  Tensor normal(torch::IntArrayRef shape, const torch::TensorOptions& options) override {
    return torch::randn(shape, options);
  }

  Tensor uniform(torch::IntArrayRef shape, const torch::TensorOptions& options) override {
    return torch::rand(shape, options);
  }
};

class SelfCheck {
 public:
  SelfCheck(const Run& run, const torch::jit::Module& exported) : run_(run), model_(*run.model), exported_(exported) {}

  Batch exported_samples(int64_t count) {
    const c10::IValue drawn = seeded([&] { return exported_.run_method("sample", count, kLongestSentence); });
    if (drawn.isTensor()) {
      const DataShape& data = model_.data();
      Tensor x = drawn.toTensor().narrow(-1, 0, data.size);
      if (data.inputs() > 0) x = typed_values(x, data.values(), model_.tensor_options().dtype().toScalarType());
      return is_sequence(data.modality) ? drawn_sequences(x, data) : Batch::vectors(x);
    }
    const auto& parts = drawn.toTupleRef().elements();
    return Batch::text(parts[0].toTensor(), parts[1].toTensor().cpu());
  }

  void check(Batch batch) {
    Tensor x = batch.x;
    if (const DataShape& data = model_.data(); data.inputs() > 0) {
      std::vector<int64_t> shape = x.sizes().vec();
      shape.back() = data.inputs();
      const Tensor noise = seeded([&] { return torch::randn(shape, x.options().dtype(torch::kDouble)); });
      const NamedTensors weights = run_.weights();
      const std::string units =
          weights.contains("model.by_inputs.units.centre") ? "model.by_inputs.units." : "model.emission.units.";
      batch.inputs = weights.at(units + "centre").narrow(0, 0, data.inputs()) +
                     weights.at(units + "scale").narrow(0, 0, data.inputs()) * noise;
      x = torch::cat({x, batch.inputs}, -1);
    }
    const c10::IValue lengths = batch.is_sequence() ? c10::IValue(batch.lengths) : c10::IValue();
    // One particle would never be resampled, and among hundreds, rounding would tip some choice in every example.
    const int64_t samples = filters() ? 4 : 1;
    const Tensor scores = seeded([&] { return exported_.forward({x, lengths, samples}).toTensor(); });
    const Tensor latent = seeded([&] {
      return (filters() ? exported_.run_method("infer", x, lengths, samples)
                        : exported_.run_method("infer", x, lengths))
          .toTensor();
    });
    // The guide as it is stored: a strategy's refinement of it is not exported.
    const auto q = model_.is_scored_by_guide() ? run_.guide->forward(batch) : nullptr;
    ScriptNoise noise;
    const Tensor native_scores = seeded([&] {
      if (filters()) return particle_estimate(model_, batch, q.get(), samples, noise);
      return q ? importance_estimate(model_, batch, *q, 1, noise).log_likelihood
               : model_.posterior(batch)->log_partition();
    });
    require_close("forward", scores, native_scores);
    const Inferred inferred = seeded([&] {
      return filters() ? infer(model_, batch, q.get(), noise, samples) : infer(model_, batch, q.get(), noise);
    });
    check_latent(batch, latent, inferred.latent);
    if (const auto* grammar = dynamic_cast<const CompoundGrammar*>(&model_)) {
      const Tree parses = grammar->parses(batch, inferred.latent);
      const auto score = [&](const Tensor& trees) {
        return parses.score_branches(trees.unsqueeze(0)) + parses.score_leaves(trees.unsqueeze(0));
      };
      require_close("parse", score(seeded([&] { return exported_.run_method("parse", batch.x, lengths).toTensor(); })),
                    score(parses.best()));
    }
    if (has_vocabulary(model_.data().modality)) check_text(batch);
  }

 private:
  template <typename Compute>
  std::invoke_result_t<Compute> seeded(Compute compute) const {
    std::invoke_result_t<Compute> result;
    with_initial_seed(0, [&] {
      if (model_.tensor_options().device().is_cuda()) torch::cuda::manual_seed_all(0);
      result = compute();
    });
    return result;
  }

  bool is_continuous() const { return model_.latent().is_continuous(); }

  bool filters() const { return !model_.exact_is_affordable() && is_scored_by_particles(model_); }

  [[noreturn]] void fail(const std::string& method, const std::string& detail) const {
    throw std::runtime_error(
        fmt::format("the export's {} disagrees with {}: {}", method, run_.setup.model.name, detail));
  }

  void require_close(const std::string& method, const Tensor& found, const Tensor& expected) const {
    const double absolute = is_continuous() ? 2 * kQuadratureTolerance : 1e-4;
    const Tensor differs = ~found.to(torch::kDouble).isclose(expected.to(torch::kDouble), 1e-4, absolute);
    // Rounding may tip one of a guide's discrete choices, and that example then takes another course.
    const int64_t allowed = model_.exact_is_affordable() || (is_continuous() && !filters()) ? 0 : 1;
    if (differs.sum().item<int64_t>() <= allowed ||
        (filters() && differs.view({differs.size(0), -1}).any(1).sum().item<int64_t>() <= allowed))
      return;
    fail(method, fmt::format("{} against {}", found.index({differs})[0].item<double>(),
                             expected.index({differs})[0].item<double>()));
  }

  void check_latent(const Batch& batch, const Tensor& found, const Tensor& expected) const {
    if (found.numel() != expected.numel()) fail("infer", "the shapes differ");
    // Ties may fall either way, so discrete latents are compared by their scores.
    const auto summary = [&](const Tensor& latent) {
      if (is_continuous()) return latent;
      return model_.log_joint(batch, model_.latent().from_point(latent, model_.tensor_options()));
    };
    require_close("infer", summary(found.reshape(expected.sizes())), summary(expected));
  }

  void check_text(const Batch& batch) {
    const c10::IValue decoded = exported_.run_method("decode", batch.x, batch.lengths);
    std::vector<std::string> lines;
    for (const c10::IValue& line : decoded.toListRef()) lines.push_back(line.toStringRef());
    if (lines != lines_of(run_, batch)) fail("decode", Json(lines).dump());
  }

  const Run& run_;
  const Model& model_;
  torch::jit::Module exported_;
};

}  // namespace

void check_export(const Run& run, const std::string& bytes) {
  const torch::NoGradGuard no_gradient;
  // Optimizing a graph takes longer than the two calls that it would serve.
  const torch::jit::GraphOptimizerEnabledGuard unoptimized(false);
  std::istringstream file(bytes);
  SelfCheck self(run, torch::jit::load(file, run.model->tensor_options().device()));
  Random random = run.random("export");
  self.check(run.model->simulate(5, random, {.max_length = kLongestSentence}).batch);
  self.check(self.exported_samples(3));
}

}  // namespace lvzoo
