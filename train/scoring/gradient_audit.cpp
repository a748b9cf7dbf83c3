#include <lvzoo/core/device.h>
#include <lvzoo/core/optimizers/optimizer.h>
#include <lvzoo/inference/diagnostics/gradient_statistics.h>
#include <lvzoo/inference/exact/expectations.h>
#include <lvzoo/train/scoring/fit_guide.h>
#include <lvzoo/train/scoring/gradient_audit.h>
#include <lvzoo/train/store/tensors.h>

#include <fmt/format.h>

#include <chrono>

namespace lvzoo {
namespace {

std::string name_of(const Target& target) {
  switch (target.kind) {
    case Target::Kind::Likelihood:
      return "log p(x)";
    case Target::Kind::Bound:
      return target.samples == 1 ? "ELBO" : fmt::format("{}-sample bound", target.samples);
    case Target::Kind::InclusiveKl:
      return "-KL(posterior || q)";
    case Target::Kind::Sleep:
      return "log q on dreams";
    case Target::Kind::None:
    case Target::Kind::Other:
      break;
  }
  return "none";
}

Tensor flat(std::span<const Tensor> gradients) {
  return torch::flatten_dense_tensors({gradients.data(), gradients.size()}).to(torch::kCPU, torch::kDouble);
}

std::vector<Tensor> learned(const torch::nn::Module* module) {
  std::vector<Tensor> parameters = module != nullptr ? module->parameters() : std::vector<Tensor>();
  std::erase_if(parameters, [](const Tensor& parameter) { return !parameter.requires_grad(); });
  return parameters;
}

const Guide* own_guide(const Run& run) { return run.setup.uses_guide() ? run.guide.get() : nullptr; }

// Adds `draws` gradients to the statistics of the model and of the guide, and returns the seconds that each took.
double draw_gradients(const Run& run, const Batch& batch, int64_t draws, int64_t step, double progress, Random random,
                      GradientStatistics& model, GradientStatistics& guide, Observer& observer) {
  std::vector<Tensor> parameters = learned(run.model.get());
  const size_t in_model = parameters.size();
  std::ranges::copy(learned(own_guide(run)), std::back_inserter(parameters));
  std::chrono::duration<double> elapsed{};
  for (int64_t draw = 0; draw < draws; ++draw) {
    observer.check_interrupt();
    const auto start = time_when_done(batch.x.device());
    const Objective objective = run.strategy->objective({.model = *run.model,
                                                         .guide = own_guide(run),
                                                         .batch = batch,
                                                         .random = random,
                                                         .index = step,
                                                         .rescale = false,
                                                         .progress = progress});
    const std::vector<Tensor> gradients = gradients_of(objective.surrogate, parameters);
    elapsed += time_when_done(batch.x.device()) - start;
    if (in_model > 0) model.add(flat(std::span(gradients).first(in_model)));
    if (in_model < gradients.size()) guide.add(flat(std::span(gradients).subspan(in_model)));
  }
  return elapsed.count() / static_cast<double>(draws);
}

// Lets baselines learn and chains mix, with the model and the guide held.
void warm_up(const Run& run, const EncodedDataset& examples, int64_t steps, Observer& observer) {
  constexpr double kRate = 0.01;
  if (named_tensors(*run.strategy, "").empty()) return;
  Random random = run.random("warm-up");
  const BatchSource batches = endless_batches(run, examples);
  Optimizer optimizer(named_tensors(*run.strategy, ""), {});
  for (int64_t step = 0; step < steps; ++step) {
    observer.check_interrupt();
    const Batch batch = batches(random);
    const Objective objective = run.strategy->objective({*run.model, own_guide(run), batch, random, step});
    optimizer.ascend(gradients_of(objective.surrogate, optimizer.parameters()),
                     kRate * (1 - static_cast<double>(step) / static_cast<double>(steps)));
  }
}

// The exact gradient of a target, in float64, or nothing where that is not affordable.
Tensor true_gradient(const Run& run, const Target& target, bool for_guide, const EncodedDataset& examples,
                     const Rows& rows) {
  if (!is_affordable(target, *run.model)) return {};
  Setup setup = run.setup;
  setup.options.set("precision", "float64");
  const Run precise = Run::build(setup, run.vocabulary, run.model->data());
  copy_tensors(run.weights(), precise.weights(), "audit");
  const auto parameters = for_guide ? learned(precise.guide.get()) : learned(precise.model.get());
  Tensor sum = torch::zeros({1}, torch::kDouble);
  for (const int64_t row : rows) {
    const Batch one = examples.batch({&row, 1}, precise.model->tensor_options());
    sum = sum + flat(gradients_of(exact_target(target, *precise.model, precise.guide.get(), one), parameters));
  }
  return sum / std::ssize(rows);
}

GradientAudit audit_of(const GradientStatistics& statistics, const Target& target, double examples, double seconds,
                       double false_alarm_rate) {
  const double variance = statistics.variance() * examples;
  GradientAudit audit{name_of(target), variance, statistics.signal_to_noise(), variance * seconds};
  if (const auto bias = statistics.bias(false_alarm_rate)) {
    audit.bias = bias->norm;
    audit.bias_stderr = bias->standard_error;
    audit.relative_bias = bias->relative;
    audit.cosine = bias->cosine;
    audit.biased = bias->significant;
  }
  return audit;
}

}  // namespace

EstimatorAudit audit_estimator(const Run& run, const EncodedDataset& examples, const Rows& rows,
                               const AuditSettings& settings, Observer& observer) {
  const int64_t draws = settings.repeats;
  // Rounding in float32, or the grid of a quadrature, is no fault of an estimator.
  const double accuracy = run.model->latent().is_continuous() ? 2e-3 : 2e-4;
  const Target model_target = run.strategy->model_target();
  const Target guide_target = run.strategy->guide_target();
  const bool guided = run.setup.uses_guide();
  GradientStatistics model(draws, true_gradient(run, model_target, false, examples, rows), accuracy);
  GradientStatistics guide(draws, guided ? true_gradient(run, guide_target, true, examples, rows) : Tensor(), accuracy);
  warm_up(run, examples, settings.warm_up, observer);
  const Batch batch = examples.batch(rows, run.model->tensor_options());
  const double seconds = draw_gradients(
      run, batch, draws, 1, 1, run.random("audit").fork(without_name(run.setup.inference)), model, guide, observer);

  const auto count = static_cast<double>(rows.size());
  EstimatorAudit audit{run.setup.inference, name_of(model_target), run.settings->samples.value_or(0), seconds,
                       audit_of(model, model_target, count, seconds, settings.false_alarm_rate)};
  if (guided) audit.guide = audit_of(guide, guide_target, count, seconds, settings.false_alarm_rate);
  audit.name = name_of_entry(run.setup.inference);
  return audit;
}

GradientVariances gradient_variances(const Run& run, const EncodedDataset& examples, int64_t step, double progress) {
  constexpr int64_t kDraws = 20;
  constexpr int64_t kExamples = 32;
  GradientVariances found{run.setup.inference};
  if (run.strategy->is_closed_form()) return found;
  const NamedTensors state = cloned(named_tensors(*run.strategy, ""));
  const Batch batch = examples.batch(examples.spread(kExamples), run.model->tensor_options());
  GradientStatistics model(kDraws, {}, 0);
  GradientStatistics guide(kDraws, {}, 0);
  Observer silent;
  draw_gradients(run, batch, kDraws, step, progress, run.random("audit", step), model, guide, silent);
  copy_tensors(state, named_tensors(*run.strategy, ""), "audit");
  if (!run.settings->training.frozen) found.model_variance = model.variance() * static_cast<double>(batch.size());
  if (run.setup.uses_guide()) found.guide_variance = guide.variance() * static_cast<double>(batch.size());
  return found;
}

}  // namespace lvzoo
