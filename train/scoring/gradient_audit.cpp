#include <lvzoo/core/device.h>
#include <lvzoo/core/optimizers/optimizer.h>
#include <lvzoo/inference/diagnostics/gradient_statistics.h>
#include <lvzoo/inference/exact/expectations.h>
#include <lvzoo/train/config/settings.h>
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

// Estimates of one gradient, in the parameters of a model and of a guide. Either may have none.
struct Estimates {
  std::vector<Tensor> model, guide;
  torch::Device device;
  std::function<Tensor()> surrogate;
};

Estimates estimates_of_run(const Run& run, const Batch& batch, int64_t step, double progress, Random& random) {
  const Step now{.model = *run.model,
                 .guide = own_guide(run),
                 .batch = batch,
                 .random = random,
                 .index = step,
                 .rescale = false,
                 .progress = progress};
  return {learned(run.model.get()), learned(own_guide(run)), batch.x.device(),
          [&run, now] { return run.strategy->objective(now).surrogate; }};
}

// Adds `draws` gradients to the statistics of the model and of the guide, and returns the seconds that each took.
double draw_gradients(const Estimates& estimates, int64_t draws, GradientStatistics& model, GradientStatistics& guide,
                      Observer& observer) {
  std::vector<Tensor> parameters = estimates.model;
  const size_t in_model = parameters.size();
  std::ranges::copy(estimates.guide, std::back_inserter(parameters));
  std::chrono::duration<double> elapsed{};
  for (int64_t draw = 0; draw < draws; ++draw) {
    observer.check_interrupt();
    const auto start = time_when_done(estimates.device);
    const std::vector<Tensor> gradients = gradients_of(estimates.surrogate(), parameters);
    elapsed += time_when_done(estimates.device) - start;
    if (in_model > 0) model.add(flat(std::span(gradients).first(in_model)));
    if (in_model < gradients.size()) guide.add(flat(std::span(gradients).subspan(in_model)));
  }
  return elapsed.count() / static_cast<double>(draws);
}

// Lets baselines learn and chains mix, with the model and the guide held.
void warm_up(const Strategy& strategy, const std::function<Tensor(int64_t step)>& surrogate, int64_t steps,
             Observer& observer) {
  constexpr double kRate = 0.01;
  if (named_tensors(strategy, "").empty()) return;
  Optimizer optimizer(named_tensors(strategy, ""), {});
  for (int64_t step = 0; step < steps; ++step) {
    observer.check_interrupt();
    optimizer.ascend(gradients_of(surrogate(step), optimizer.parameters()),
                     kRate * (1 - static_cast<double>(step) / static_cast<double>(steps)));
  }
}

// The exact gradient of a target in float64, which is undefined where that is not affordable.
struct Truth {
  Tensor gradient;
  double size_of_target = 0;  // the mean over the examples of its absolute value
};

Truth true_gradient(const Run& run, const Target& target, bool for_guide, const EncodedDataset& examples,
                    const Rows& rows) {
  if (!is_affordable(target, *run.model)) return {};
  Setup setup = run.setup;
  setup.options.set("precision", "float64");
  const Run precise = Run::build(setup, run.vocabulary, run.model->data());
  copy_tensors(run.weights(), precise.weights(), "audit");
  const auto parameters = for_guide ? learned(precise.guide.get()) : learned(precise.model.get());
  if (parameters.empty()) return {};
  Tensor sum = torch::zeros({1}, torch::kDouble);
  double size = 0;
  for (const int64_t row : rows) {
    const Batch one = examples.batch({&row, 1}, precise.model->tensor_options());
    const Tensor value = exact_target(target, *precise.model, precise.guide.get(), one);
    size += std::abs(value.item<double>());
    sum = sum + flat(gradients_of(value, parameters));
  }
  return {sum / std::ssize(rows), size / static_cast<double>(rows.size())};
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

using TrueGradient = std::function<Truth(const Target&, bool for_guide)>;

EstimatorAudit audit_of_estimates(const std::string& entry, const Strategy& strategy, const LatentSpace& latent,
                                  const Estimates& estimates, const TrueGradient& truth, int64_t examples,
                                  const AuditSettings& settings, Observer& observer) {
  // Rounding in float32, or the grid of a quadrature, is no fault of an estimator.
  const double accuracy = latent.is_continuous() ? 2e-3 : 2e-4;
  // No bound over a trajectory has a closed form, but the gradient that they all stand in for has.
  const Target model_target = latent.is_trajectory() ? Target{Target::Kind::Likelihood} : strategy.model_target(),
               guide_target = strategy.guide_target();
  const bool has_model = !estimates.model.empty(), has_guide = !estimates.guide.empty();
  // Near an optimum the gradient is a small difference of log-probabilities, and as coarse as they are.
  const auto against = [&](const Truth& exact) {
    const double rounding = 4 * std::numeric_limits<float>::epsilon() * exact.size_of_target / std::sqrt(examples);
    return GradientStatistics(settings.repeats, exact.gradient, accuracy, rounding + 1e-12);
  };
  GradientStatistics model = against(has_model ? truth(model_target, false) : Truth());
  GradientStatistics guide = against(has_guide ? truth(guide_target, true) : Truth());
  const double seconds = draw_gradients(estimates, settings.repeats, model, guide, observer);

  const auto count = static_cast<double>(examples);
  EstimatorAudit audit{
      .inference = entry, .target = name_of(model_target), .seconds = seconds, .name = name_of_entry(entry)};
  if (has_model) audit.model = audit_of(model, model_target, count, seconds, settings.false_alarm_rate);
  if (has_guide) audit.guide = audit_of(guide, guide_target, count, seconds, settings.false_alarm_rate);
  return audit;
}

}  // namespace

EstimatorAudit audit_estimator(const Run& run, const EncodedDataset& examples, const Rows& rows,
                               const AuditSettings& settings, Observer& observer) {
  Random warming = run.random("warm-up");
  const BatchSource batches = endless_batches(run, examples);
  const auto on_next_batch = [&](int64_t step) {
    const Batch batch = batches(warming);
    return run.strategy->objective({*run.model, own_guide(run), batch, warming, step}).surrogate;
  };
  warm_up(*run.strategy, on_next_batch, settings.warm_up, observer);

  const Batch batch = examples.batch(rows, run.model->tensor_options());
  Random random = run.random("audit").fork(without_name(run.setup.inference));
  const auto truth = [&](const Target& target, bool for_guide) {
    return true_gradient(run, target, for_guide, examples, rows);
  };
  EstimatorAudit audit =
      audit_of_estimates(run.setup.inference, *run.strategy, run.model->latent(),
                         estimates_of_run(run, batch, 1, 1, random), truth, batch.size(), settings, observer);
  audit.samples = run.settings->samples.value_or(0);
  return audit;
}

EstimatorAudit audit_estimator(const std::string& entry, const StrategyChoice& choice, const GivenDensities& given,
                               const AuditSettings& settings, Random random, Observer& observer) {
  const Tensor q = given.q_parameters.detach().requires_grad_();
  std::shared_ptr<Estimator> estimator;
  with_initial_seed(random.next(), [&] { estimator = std::make_shared<Estimator>(choice, given.latent); });
  estimator->to(q.device(), q.scalar_type());
  const auto bound = [&](int64_t step) { return estimator->bound(q, given.log_joint, random, step, 1); };
  warm_up(estimator->strategy(), bound, settings.warm_up, observer);

  const LogJoint in_float64 = [&](const Tensor& z) {
    return given.log_joint(z.to(q.scalar_type())).to(torch::kDouble);
  };
  const auto truth = [&](const Target& target, bool for_guide) {
    const Tensor precise = q.detach().to(torch::kDouble).requires_grad_();
    const Tensor value = given.is_random ? Tensor() : estimator->exact(target, precise, in_float64);
    if (!value.defined()) return Truth();
    return Truth{flat(gradients_of(value, for_guide ? std::vector{precise} : given.model_parameters)),
                 value.abs().mean().item<double>()};
  };
  EstimatorAudit audit = audit_of_estimates(entry, estimator->strategy(), given.latent,
                                            {given.model_parameters, {q}, q.device(), [&] { return bound(1); }}, truth,
                                            q.size(0), settings, observer);
  if (choice.options.has("samples")) audit.samples = choice.options.integer("samples");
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
  Random random = run.random("audit", step);
  draw_gradients(estimates_of_run(run, batch, step, progress, random), kDraws, model, guide, silent);
  copy_tensors(state, named_tensors(*run.strategy, ""), "audit");
  if (!learned(run.model.get()).empty()) found.model_variance = model.variance() * static_cast<double>(batch.size());
  if (run.setup.uses_guide()) found.guide_variance = guide.variance() * static_cast<double>(batch.size());
  return found;
}

}  // namespace lvzoo
