#include <lvzoo/models/support/error.h>
#include <lvzoo/train/comparison/plan.h>
#include <lvzoo/train/comparison/statistics/verdict.h>
#include <lvzoo/train/loop/cluster.h>

#include <fmt/ranges.h>

namespace lvzoo {
namespace {

// An entry as a folder name, with distinct entries kept distinct.
std::string folder_name(std::string entry) {
  std::ranges::replace(entry, ':', '_');
  std::ranges::replace(entry, '/', '%');
  return entry;
}

std::string without_limits(const std::string& entry) {
  std::vector<std::string> pieces = split(entry, ':');
  std::erase_if(
      pieces, [](const std::string& piece) { return piece.starts_with("epochs=") || piece.starts_with("patience="); });
  return fmt::format("{}", fmt::join(pieces, ":"));
}

// Strategies have stopping rules of their own by default; here all get the most generous.
Options shared_limits(const Registry& registry, const std::string& model, const std::vector<std::string>& names,
                      const Options& options, const Options& earlier) {
  int64_t epochs = 0;
  int64_t patience = 0;
  for (const std::string& name : names) {
    const TrainingSettings usual =
        RunSettings::parse(resolve(registry, model, without_limits(name), options).options).training;
    epochs = std::max(epochs, usual.epochs);
    patience = std::max(patience, usual.patience);
  }
  Options limits{{"epochs", std::to_string(epochs)}, {"patience", std::to_string(patience)}};
  const Options chosen = earlier.with(options);
  for (const char* limit : {"epochs", "patience"}) {
    if (chosen.has(limit)) limits.set(limit, chosen.text(limit));
  }
  return limits;
}

std::vector<double> parse_grid(const std::string& list) {
  std::vector<double> rates;
  for (const std::string& rate : list.empty() ? std::vector<std::string>() : split(list, ',')) {
    rates.push_back(completed({{"lr-grid", rate}}, {Option::positive("lr-grid", 1, "")}).real("lr-grid"));
  }
  return rates;
}

constexpr const char* kAuto = "auto";

// The same option, which may also be "auto".
Option or_auto(Option option, std::string fallback) {
  option.fallback = std::move(fallback);
  option.expects += ", or auto";
  option.accepts = [accepts = option.accepts](const std::string& value) { return value == kAuto || accepts(value); };
  return option;
}

// The guide keeps the ratio to the model's rate that the defaults give it, unless the user has set its rate.
Options rates_for(double rate, const Recipe& plain, const Options& chosen, GridScope scope) {
  Options rates{{"lr", fmt::to_string(rate)}};
  const TrainingSettings usual = RunSettings::parse(plain.options).training;
  if (scope == GridScope::RatesInUse && plain.uses_guide() && !usual.frozen && usual.guide_lr > 0 &&
      !chosen.has("guide-lr")) {
    rates.set("guide-lr", fmt::format("{:.6g}", rate * usual.guide_lr / usual.lr));
  }
  return rates;
}

}  // namespace

std::vector<Option> compare_options() {
  return {
      or_auto(
          Option::integer("seeds", 0, 1,
                          "runs of each strategy, from --seed upwards; auto adds them until the verdicts are settled"),
          "3"),
      Option::integer("max-seeds", 18, 2, "the most runs of a strategy under --seeds auto"),
      or_auto(Option::non_negative(
                  "margin", 0, "the largest difference in nats that counts as equivalent; auto is 0.5% of the score"),
              kAuto),
      Option::text("reference", "the entry to compare the others with; by default, the best"),
      Option::text("lr-grid", "learning rates such as 1e-3,3e-3, chosen for each strategy on validation data")};
}

CompareSettings CompareSettings::parse(const Options& options) {
  const Options values = completed(options, compare_options());
  CompareSettings settings{.max_seeds = values.integer("max-seeds"),
                           .reference = values.text("reference"),
                           .lr_grid = parse_grid(values.text("lr-grid"))};
  if (values.text("seeds") != kAuto) settings.seeds = values.integer("seeds");
  if (values.text("margin") != kAuto) settings.margin = values.real("margin");
  if (settings.seeds && options.has("max-seeds")) throw InputError("--max-seeds applies only with --seeds auto");
  return settings;
}

PlannedRun ComparisonPlan::run(const Candidate& candidate, int64_t seed_index) const {
  Recipe recipe = candidate.recipe;
  const RunSettings parsed = RunSettings::parse(recipe.options);
  const std::string seed = std::to_string(parsed.machine.seed + seed_index);
  recipe.options = recipe.options.with({{"seed", seed}, {"threads", std::to_string(threads)}});
  const std::string rate = candidate.named_by_rate ? fmt::format("lr-{}-", parsed.training.lr) : "";
  return {recipe, folder / folder_name(recipe.inference) / (rate + "seed-" + seed)};
}

std::vector<PlannedRun> ComparisonPlan::runs() const {
  std::vector<PlannedRun> all;
  for (const auto& entry : entries) {
    for (const Candidate& candidate : entry) {
      for (int64_t index = 0; index < candidate.seeds; ++index) all.push_back(run(candidate, index));
    }
  }
  return all;
}

ComparisonPlan plan_entries(const Registry& registry, const Options& options, const Options& earlier) {
  ComparisonPlan plan{CompareSettings::parse(options)};
  const std::string& model = required(options, "model");
  const std::vector<std::string> names = entries(registry, model, required(options, "inference"), options);
  if (const std::string& reference = plan.settings.reference;
      !reference.empty() && std::ranges::count(names, reference) == 0) {
    throw InputError(fmt::format("--reference {} is not in --inference{}\nThe choices are: {}", reference,
                                 suggestion(reference, names), fmt::join(names, ", ")));
  }
  plan.limits = shared_limits(registry, model, names, options, earlier);
  const int64_t seeds = plan.settings.seeds.value_or(std::min(next_look(0), plan.settings.max_seeds));
  std::vector<Recipe> recipes;
  for (const std::string& name : names) {
    recipes.push_back(resolve(registry, model, name, plan.limits.with(options)));
    plan.entries.push_back({{.recipe = recipes.back(), .seeds = seeds}});
  }
  std::vector<std::string> own{"model", "inference", "out", "force", "command", "config", "allow-code-change"};
  for (const Option& option : compare_options()) own.push_back(option.name);
  require_applicable(options, recipes, own);
  required(options, "data");
  plan.folder = required(options, "out");
  return plan;
}

void plan_rates(const Registry& registry, const Options& options, const Splits& splits, GridScope scope,
                ComparisonPlan& plan) {
  for (Entry& entry : plan.entries) {
    Candidate& plain = entry.front();
    plain.closed_form =
        Run::build(plain.recipe, splits.vocabulary, splits.shape).strategy->model_target().kind == Target::Kind::None;
    plain.named_by_rate = !plan.settings.lr_grid.empty() && (!plain.closed_form || scope == GridScope::ModelRateOnly);
    const Options own = entry_options(plain.recipe.inference);
    if (!plain.named_by_rate || own.has("lr")) continue;
    Entry candidates;
    for (const double rate : plan.settings.lr_grid) {
      const Options rates = rates_for(rate, plain.recipe, options.with(own), scope);
      candidates.emplace_back(plain).recipe =
          resolve(registry, plain.recipe.model.name, plain.recipe.inference, plan.limits.with(options).with(rates));
    }
    entry = std::move(candidates);
  }
  plan.threads = RunSettings::parse(plan.any_recipe().options).machine.threads;
  if (plan.threads == 0) plan.threads = std::max<int64_t>(1, available_cores() / std::ssize(plan.runs()));
}

}  // namespace lvzoo
