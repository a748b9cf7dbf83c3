#include <lvzoo/train/comparison/plan.h>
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

}  // namespace

const OptionTable<CompareSettings>& compare_table() {
  using S = CompareSettings;
  static const OptionTable<S> table{
      {&S::seeds, Option::integer("seeds", 3, 1, "runs of each strategy, from --seed upwards")},
      {&S::lr_grid,
       Option::text("lr-grid", "learning rates such as 1e-3,3e-3, chosen for each strategy on validation data")}};
  return table;
}

PlannedRun ComparisonPlan::run(const Candidate& candidate, int64_t seed_index) const {
  Recipe recipe = candidate.recipe;
  const RunSettings settings = RunSettings::parse(recipe.options);
  const std::string seed = std::to_string(settings.machine.seed + seed_index);
  recipe.options = recipe.options.with({{"seed", seed}, {"threads", std::to_string(threads)}});
  const std::string rate = lr_grid.empty() ? "" : fmt::format("lr-{}-", settings.training.lr);
  return {recipe, folder / folder_name(recipe.inference) / (rate + "seed-" + seed)};
}

std::vector<PlannedRun> ComparisonPlan::runs() const {
  std::vector<PlannedRun> all;
  for (const auto& entry : entries) {
    for (const Candidate& candidate : entry) {
      for (int64_t index = 0; index < seeds; ++index) all.push_back(run(candidate, index));
    }
  }
  return all;
}

ComparisonPlan plan_comparison(const Registry& registry, const Options& options, const Options& earlier) {
  const CompareSettings settings = compare_table().parse(options);
  const std::string& model = required(options, "model");
  const std::vector<std::string> names = entries(registry, model, required(options, "inference"), options);
  std::vector<Recipe> recipes;
  recipes.reserve(names.size());
  for (const std::string& name : names) recipes.push_back(resolve(registry, model, name, options));
  std::vector<std::string> own{"model", "inference", "out", "force", "command", "config"};
  for (const Option& option : compare_table().options()) own.push_back(option.name);
  require_applicable(options, recipes, own);

  ComparisonPlan plan{.seeds = settings.seeds,
                      .lr_grid = parse_grid(settings.lr_grid),
                      .limits = shared_limits(registry, model, names, options, earlier)};
  const Options shared = plan.limits.with(options);
  for (const std::string& name : names) {
    std::vector<Candidate>& candidates = plan.entries.emplace_back();
    for (const double rate : entry_options(name).has("lr") ? std::vector<double>() : plan.lr_grid) {
      candidates.push_back({resolve(registry, model, name, shared.with({{"lr", fmt::to_string(rate)}}))});
    }
    if (candidates.empty()) candidates.push_back({resolve(registry, model, name, shared)});
  }
  plan.threads = RunSettings::parse(plan.any_recipe().options).machine.threads;
  if (plan.threads == 0) plan.threads = std::max<int64_t>(1, available_cores() / std::ssize(plan.runs()));
  required(options, "data");
  plan.folder = required(options, "out");
  return plan;
}

}  // namespace lvzoo
