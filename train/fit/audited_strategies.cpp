#include <lvzoo/core/error.h>
#include <lvzoo/train/fit/audited_strategies.h>
#include <lvzoo/train/scoring/gradient_audit.h>
#include <lvzoo/train/store/tensors.h>

#include <fmt/format.h>

namespace lvzoo {

Refusal why_no_shadow(const Recipe& leader, const Recipe& other) {
  if (updates_in_closed_form(other)) return "it updates this model in closed form, and has no gradient";
  if (!other.uses_guide()) return std::nullopt;
  if (!leader.uses_guide()) return fmt::format("it needs a guide, and {} trains none", leader.inference);
  const std::vector<Option> declared = guide_options(leader.guide_families);
  if (only(leader.options, declared).values() == only(other.options, declared).values()) return std::nullopt;
  return fmt::format("its guide is not that of {}", leader.inference);
}

std::vector<Recipe> shadow_recipes(const Registry& registry, const Run& run) {
  const std::string& list = run.settings->training.audit_with;
  if (list.empty()) return {};
  const Options base = options_for_other_strategies(run.recipe);
  std::vector<Recipe> recipes;
  for (const std::string& entry : entries(registry, run.recipe.model.name, list, base)) {
    const Recipe recipe = resolve(registry, run.recipe.model.name, entry, base);
    const Refusal reason = why_no_shadow(run.recipe, recipe);
    if (reason && list != "all") throw InputError(fmt::format("--audit-with {}: {}", entry, *reason));
    if (!reason) recipes.push_back(recipe);
  }
  return recipes;
}

Shadows::Shadows(const Run& leader, const std::vector<Recipe>& recipes, const DataShape& shape, int64_t restart)
    : leader_(leader) {
  for (const Recipe& recipe : recipes) {
    Run& run = runs_.emplace_back(leader);
    run.recipe = recipe;
    run.reset_strategy(shape, restart);
    optimizers_.emplace_back(named_tensors(*run.strategy, ""), Optimizer::Settings());
  }
}

void Shadows::learn(const Batch& batch, const Stepper::Position& position, const Random& noise) {
  for (size_t i = 0; i < runs_.size(); ++i) {
    const Run& run = runs_[i];
    if (optimizers_[i].parameters().empty() && run.strategy->buffers().empty()) continue;
    Random random = noise;
    const Objective objective = run.strategy->objective({.model = *run.model,
                                                         .guide = run.recipe.uses_guide() ? run.guide.get() : nullptr,
                                                         .batch = batch,
                                                         .random = random,
                                                         .index = position.index,
                                                         .progress = position.progress});
    optimizers_[i].ascend(gradients_of(objective.surrogate, optimizers_[i].parameters()),
                          leader_.recipe.guide_learning_rate() * position.rate);
  }
}

std::vector<GradientVariances> Shadows::measure(const EncodedDataset& examples, int64_t step, double progress) const {
  std::vector<GradientVariances> all{gradient_variances(leader_, examples, step, progress)};
  for (const Run& run : runs_) all.push_back(gradient_variances(run, examples, step, progress));
  return all;
}

NamedTensors Shadows::state() const {
  NamedTensors state;
  for (size_t i = 0; i < runs_.size(); ++i) {
    state.merge(named_tensors(*runs_[i].strategy, fmt::format("shadow{}.strategy.", i)));
    state.merge(with_prefix(optimizers_[i].state(), fmt::format("shadow{}.optimizer.", i)));
  }
  return state;
}

}  // namespace lvzoo
