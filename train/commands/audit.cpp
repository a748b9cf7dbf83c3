// The command `audit`: repeated gradients on one batch, held against the exact gradient of each strategy's target.
#include <lvzoo/inference/diagnostics/gradient_statistics.h>
#include <lvzoo/inference/exact/expectations.h>
#include <lvzoo/models/support/error.h>
#include <lvzoo/train/commands/audit.h>
#include <lvzoo/train/commands/commands.h>
#include <lvzoo/train/config/settings.h>
#include <lvzoo/train/loop/cluster.h>
#include <lvzoo/train/optimization/fit_guide.h>
#include <lvzoo/train/optimization/optimizer.h>
#include <lvzoo/train/run/splits.h>
#include <lvzoo/train/scoring/score.h>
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
    default:
      return "none";
  }
}

Tensor flat(std::span<const Tensor> gradients) {
  return torch::flatten_dense_tensors({gradients.data(), gradients.size()}).to(torch::kCPU, torch::kDouble);
}

std::vector<Tensor> learned(const torch::nn::Module* module) {
  std::vector<Tensor> parameters = module != nullptr ? module->parameters() : std::vector<Tensor>();
  std::erase_if(parameters, [](const Tensor& parameter) { return !parameter.requires_grad(); });
  return parameters;
}

const Guide* own_guide(const Run& run) { return run.recipe.uses_guide() ? run.guide.get() : nullptr; }

// Adds `draws` gradients to the statistics of the model and of the guide, and returns the seconds that each took.
double draw_gradients(const Run& run, const Batch& batch, int64_t draws, int64_t step, Random random,
                      GradientStatistics& model, GradientStatistics& guide) {
  std::vector<Tensor> parameters = learned(run.model.get());
  const size_t in_model = parameters.size();
  std::ranges::copy(learned(own_guide(run)), std::back_inserter(parameters));
  std::chrono::duration<double> elapsed{};
  for (int64_t draw = 0; draw < draws; ++draw) {
    const auto start = std::chrono::steady_clock::now();
    const Objective objective = run.strategy->objective({.model = *run.model,
                                                         .guide = own_guide(run),
                                                         .batch = batch,
                                                         .random = random,
                                                         .index = step,
                                                         .rescale = false});
    const std::vector<Tensor> gradients = gradients_of(objective.surrogate, parameters);
    elapsed += std::chrono::steady_clock::now() - start;
    if (in_model > 0) model.add(flat(std::span(gradients).first(in_model)));
    if (in_model < gradients.size()) guide.add(flat(std::span(gradients).subspan(in_model)));
  }
  return elapsed.count() / static_cast<double>(draws);
}

// Lets baselines learn and chains mix, with the model and the guide held.
void warm_up(const Run& run, const EncodedDataset& examples, int64_t steps) {
  constexpr double kRate = 0.01;
  if (named_tensors(*run.strategy, "").empty()) return;
  Random random = run.random("warm-up");
  const BatchSource batches = endless_batches(run, examples);
  Optimizer optimizer(named_tensors(*run.strategy, ""), {});
  for (int64_t step = 0; step < steps; ++step) {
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
  Recipe recipe = run.recipe;
  recipe.options.set("precision", "float64");
  const Run precise = Run::build(recipe, run.vocabulary, run.model->data());
  copy_tensors(run.weights(), precise.weights(), "audit");
  const auto parameters = for_guide ? learned(precise.guide.get()) : learned(precise.model.get());
  Tensor sum = torch::zeros({1}, torch::kDouble);
  for (const int64_t row : rows) {
    const Batch one = examples.batch({&row, 1}, precise.model->tensor_options());
    sum = sum + flat(gradients_of(exact_target(target, *precise.model, precise.guide.get(), one), parameters));
  }
  return sum / std::ssize(rows);
}

Json part_figures(const GradientStatistics& statistics, const Target& target, double examples, double seconds,
                  double false_alarm_rate) {
  const double variance = statistics.variance() * examples;
  Json figures{{"target", name_of(target)},
               {"variance", finite_or_null(variance)},
               {"snr", finite_or_null(statistics.signal_to_noise())},
               {"variance_seconds", finite_or_null(variance * seconds)}};
  if (const auto bias = statistics.bias(false_alarm_rate)) {
    figures.update({{"bias", finite_or_null(bias->norm)},
                    {"bias_stderr", finite_or_null(bias->standard_error)},
                    {"relative_bias", finite_or_null(bias->relative)},
                    {"cosine", finite_or_null(bias->cosine)},
                    {"biased", bias->significant}});
  }
  return figures;
}

Json audit_one(const Run& run, const EncodedDataset& examples, const Rows& rows, const Options& settings) {
  const int64_t draws = settings.integer("repeats");
  // Rounding in float32, or the grid of a quadrature, is no fault of an estimator.
  const double accuracy = run.model->latent().is_continuous() ? 2e-3 : 2e-4;
  const Target model_target = run.strategy->model_target();
  const Target guide_target = run.strategy->guide_target();
  const bool guided = run.recipe.uses_guide();
  GradientStatistics model(draws, true_gradient(run, model_target, false, examples, rows), accuracy);
  GradientStatistics guide(draws, guided ? true_gradient(run, guide_target, true, examples, rows) : Tensor(), accuracy);
  warm_up(run, examples, settings.integer("warm-up"));
  const Batch batch = examples.batch(rows, run.model->tensor_options());
  const double seconds =
      draw_gradients(run, batch, draws, 1, run.random("audit").fork(run.recipe.inference), model, guide);

  const auto count = static_cast<double>(rows.size());
  const double rate = settings.real("false-alarm-rate");
  const Options& options = run.recipe.options;
  return {{"inference", run.recipe.inference},
          {"target", name_of(model_target)},
          {"samples", options.has("samples") ? options.integer("samples") : 0},
          {"seconds", seconds},
          {"model", part_figures(model, model_target, count, seconds, rate)},
          {"guide", guided ? part_figures(guide, guide_target, count, seconds, rate) : Json()}};
}

}  // namespace

std::vector<Option> audit_options() {
  return {Option::integer("repeats", 2000, 4, "gradients drawn from each strategy"),
          Option::integer("examples", 32, 1, "examples in the batch, spread evenly through the data"),
          Option::integer("warm-up", 1000, 0, "steps for baselines to learn first"),
          Option::share("false-alarm-rate", 0.001, "chance that an unbiased gradient is called biased")};
}

Json gradient_variances(const Run& run, const EncodedDataset& examples, int64_t step) {
  constexpr int64_t kDraws = 20;
  constexpr int64_t kExamples = 32;
  Json variances = Json::object();
  if (run.strategy->model_target().kind == Target::Kind::None) return variances;
  const NamedTensors state = cloned(named_tensors(*run.strategy, ""));
  const Batch batch = examples.batch(examples.spread(kExamples), run.model->tensor_options());
  GradientStatistics model(kDraws, {}, 0);
  GradientStatistics guide(kDraws, {}, 0);
  draw_gradients(run, batch, kDraws, step, run.random("audit", step), model, guide);
  copy_tensors(state, named_tensors(*run.strategy, ""), "audit");
  if (!run.recipe.frozen())
    variances["model_variance"] = finite_or_null(model.variance() * static_cast<double>(batch.size()));
  if (run.recipe.uses_guide())
    variances["guide_variance"] = finite_or_null(guide.variance() * static_cast<double>(batch.size()));
  return variances;
}

Json audit(const Registry& registry, const std::filesystem::path& run, const Options& given, Observer& observer) {
  const Options settings = completed(given, audit_options());
  const Run stored =
      Run::open(registry, run, only(given, joined({reading_options(), scoring_options(), machine_options()})));
  use_threads(completed(given, machine_options()).integer("threads"));
  const std::string& model = stored.recipe.model.name;
  Options base =
      only(stored.recipe.options, joined({stored.recipe.model.options, guide_options(registry.guide_families()),
                                          reading_options(), scoring_options(), machine_options()}));
  if (base.text("guide") == "auto") base.erase("guide");  // so that `flow` still means a flow
  if (base.text("encoder") == "none") base.erase("encoder");
  base = base.with(given);
  std::vector<Recipe> recipes;
  for (const std::string& entry : entries(registry, model, required(given, "inference"), base))
    recipes.push_back(resolve(registry, model, entry, base));
  require_applicable(given, recipes,
                     {"inference", "command", "config", "repeats", "examples", "warm-up", "false-alarm-rate"});

  const EncodedDataset examples = load_held_out(required(given, "data"), stored, observer);
  examples.require_room(*stored.model, 1);
  const Rows rows = examples.spread(settings.integer("examples"));
  // Entries with the same kind of guide are audited with the same one: the run's own, or one fitted here.
  std::map<Options::Values, NamedTensors> guides;
  if (stored.guide)
    guides[only(stored.recipe.options, guide_options(registry.guide_families())).values()] =
        named_tensors(*stored.guide, "");

  Json estimators = Json::array();
  for (const Recipe& recipe : recipes) {
    const Run audited = Run::build(recipe, stored.vocabulary, examples.shape());
    if (audited.strategy->model_target().kind == Target::Kind::None) {
      if (given.text("inference") == "all") continue;
      throw InputError(
          fmt::format("{} updates this model in closed form, so it has no gradient to audit", recipe.inference));
    }
    copy_tensors(named_tensors(*stored.model, ""), named_tensors(*audited.model, ""), run.string());
    if (recipe.uses_guide()) {
      NamedTensors& weights = guides[only(recipe.options, guide_options(registry.guide_families())).values()];
      if (weights.empty()) {
        observer.note(fmt::format("the run has no guide for {}; fitting one with the model frozen", recipe.inference));
        weights = named_tensors(*with_refitted_guide(audited, examples).guide, "");
      }
      copy_tensors(weights, named_tensors(*audited.guide, ""), run.string());
    }
    estimators.push_back(audit_one(audited, examples, rows, settings));
    observer.progress(static_cast<double>(estimators.size()) / static_cast<double>(recipes.size()));
  }
  return {{"model", model},
          {"data", given.text("data")},
          {"command", given.has("command") ? given.text("command") : ""},
          {"examples", rows.size()},
          {"repeats", settings.integer("repeats")},
          {"false_alarm_rate", settings.real("false-alarm-rate")},
          {"estimators", estimators}};
}

}  // namespace lvzoo
