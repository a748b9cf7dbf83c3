#include <lvzoo/core/error.h>
#include <lvzoo/train/fit/audited_strategies.h>
#include <lvzoo/train/scoring/gradient_audit.h>
#include <lvzoo/train/store/tensors.h>

#include <fmt/format.h>

namespace lvzoo {

Refusal why_not_auditable(const Setup& trained, const Setup& other) {
  if (updates_in_closed_form(other)) return "it updates this model in closed form, and has no gradient";
  if (!other.uses_guide()) return std::nullopt;
  if (!trained.uses_guide()) return fmt::format("it needs a guide, and {} trains none", trained.inference);
  const std::vector<Option> declared = guide_options(trained.guide_families);
  if (only(trained.options, declared).values() == only(other.options, declared).values()) return std::nullopt;
  return fmt::format("its guide is not that of {}", trained.inference);
}

std::vector<Setup> audited_setups(const Registry& registry, const Run& run) {
  const std::string& list = run.settings->training.audit_with;
  if (list.empty()) return {};
  const Options base = options_for_other_strategies(run.setup);
  std::vector<Setup> setups;
  for (const std::string& entry : entries(registry, run.setup.model.name, list, base)) {
    const Setup setup = resolve(registry, run.setup.model.name, entry, base);
    const Refusal reason = why_not_auditable(run.setup, setup);
    if (reason && list != "all") throw InputError(fmt::format("--audit-with {}: {}", entry, *reason));
    if (!reason) setups.push_back(setup);
  }
  return setups;
}

AuditedStrategies::AuditedStrategies(const Run& trained, const std::vector<Setup>& setups, const DataShape& shape,
                                     int64_t restart)
    : trained_(trained) {
  for (const Setup& setup : setups) {
    Run& run = runs_.emplace_back(trained);
    run.setup = setup;
    run.reset_strategy(shape, restart);
    optimizers_.emplace_back(named_tensors(*run.strategy, ""), Optimizer::Settings());
  }
}

void AuditedStrategies::learn(const Batch& batch, const Stepper::Position& position, const Random& noise) {
  for (size_t i = 0; i < runs_.size(); ++i) {
    const Run& run = runs_[i];
    if (optimizers_[i].parameters().empty() && run.strategy->buffers().empty()) continue;
    Random random = noise;
    const Objective objective = run.strategy->objective({.model = *run.model,
                                                         .guide = run.setup.uses_guide() ? run.guide.get() : nullptr,
                                                         .batch = batch,
                                                         .random = random,
                                                         .index = position.index,
                                                         .progress = position.progress});
    optimizers_[i].ascend(gradients_of(objective.surrogate, optimizers_[i].parameters()),
                          trained_.setup.guide_learning_rate() * position.rate);
  }
}

std::vector<GradientVariances> AuditedStrategies::measure(const EncodedDataset& examples, int64_t step,
                                                          double progress) const {
  std::vector<GradientVariances> all{gradient_variances(trained_, examples, step, progress)};
  for (const Run& run : runs_) all.push_back(gradient_variances(run, examples, step, progress));
  return all;
}

NamedTensors AuditedStrategies::state() const {
  NamedTensors state;
  for (size_t i = 0; i < runs_.size(); ++i) {
    state.merge(named_tensors(*runs_[i].strategy, fmt::format("audited{}.strategy.", i)));
    state.merge(with_prefix(optimizers_[i].state(), fmt::format("audited{}.optimizer.", i)));
  }
  return state;
}

}  // namespace lvzoo
