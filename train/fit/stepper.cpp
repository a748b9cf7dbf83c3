#include <lvzoo/core/error.h>
#include <lvzoo/core/training_mode.h>
#include <lvzoo/train/fit/stepper.h>
#include <lvzoo/train/store/tensors.h>

#include <c10/util/ScopeExit.h>
#include <fmt/ranges.h>

namespace lvzoo {
namespace {

Optimizer::Settings settings_of(const TrainingSettings& training, double l1_penalty) {
  return {training.optimizer, training.weight_decay, training.clip, training.average, l1_penalty};
}

NamedTensors trainable_model(const Run& run) {
  for (Tensor& parameter : run.model->parameters())
    parameter.set_requires_grad(parameter.requires_grad() && !run.setup.frozen());
  return named_tensors(*run.model, "");
}

void check_value(const Objective& objective, const Batch& batch) {
  if (!objective.value.defined() || objective.value.numel() != batch.size()) {
    throw ContractError(fmt::format(
        "the strategy's Objective::value has the shape [{}], and should hold one value for each of {} examples",
        fmt::join(objective.value.sizes(), ", "), batch.size()));
  }
}

}  // namespace

Stepper::Stepper(const Run& run, const Cluster& cluster)
    : run_(run),
      cluster_(cluster),
      remedies_(run.settings->collapse, run.setup.strategy.honours_kl_weight),
      guide_(run.setup.uses_guide() ? run.guide.get() : nullptr),
      model_rate_(run.settings->training.lr),
      guide_rate_(run.setup.guide_learning_rate()),
      bfloat16_(run.settings->machine.precision == Precision::Bfloat16),
      model_optimizer_(trainable_model(run), settings_of(run.settings->training, run.settings->training.l1_penalty)),
      guide_optimizer_(guide_ != nullptr ? named_tensors(*guide_, "") : NamedTensors(),
                       settings_of(run.settings->training, /*l1_penalty=*/0)),
      baseline_optimizer_(named_tensors(*run.strategy, ""), {}) {}

// A rank with no example of its own repeats one, at weight 0, so that it still joins every sum.
Stepper::Share Stepper::share_of(const Batch& batch) const {
  if (cluster_.size() == 1) return {batch, 1};
  if (cluster_.rank() >= batch.size()) return {batch.select(torch::zeros({1}, torch::kLong)), 0};
  const Batch own = batch.select(torch::arange(cluster_.rank(), batch.size(), cluster_.size()));
  return {own, static_cast<double>(own.size()) / static_cast<double>(batch.size())};
}

std::vector<Stepper::Group> Stepper::groups_at(const Position& position) {
  std::vector<Group> groups{{&guide_optimizer_, guide_rate_ * position.rate},
                            {&baseline_optimizer_, guide_rate_ * position.rate}};
  if (!position.guide_only) groups.push_back({&model_optimizer_, model_rate_ * position.rate});
  return groups;
}

void Stepper::ascend(const Tensor& surrogate, const std::vector<Group>& groups) {
  std::vector<Tensor> parameters;
  for (const Group& group : groups) std::ranges::copy(group.optimizer->parameters(), std::back_inserter(parameters));
  if (!parameters.empty() && !surrogate.requires_grad())
    throw ContractError("the strategy's Objective::surrogate depends on no parameter; was all of it detached?");
  std::vector<Tensor> gradients = gradients_of(surrogate, parameters);
  cluster_.sum(gradients);
  std::span<const Tensor> rest(gradients);
  for (const auto& [optimizer, rate] : groups) {
    optimizer->ascend(rest.first(optimizer->parameters().size()), rate);
    rest = rest.subspan(optimizer->parameters().size());
  }
}

Tensor Stepper::step(Strategy& strategy, const Batch& batch, const Position& position, Random& random) {
  kernels::use_bfloat16(bfloat16_);
  const auto scores_stay_float32 = c10::make_scope_exit([] { kernels::use_bfloat16(false); });
  const bool trains_model = !run_.settings->training.frozen && !position.guide_only;
  const TrainingMode model_mode(trains_model ? run_.model.get() : nullptr), guide_mode(guide_);
  auto [own, weight] = share_of(batch);
  own.dropout = remedies_.dropout(random);
  Tensor value;
  for (int64_t pass = 0; pass < strategy.passes(); ++pass) {
    const Step step{.model = *run_.model,
                    .guide = guide_,
                    .batch = own,
                    .random = random,
                    .index = position.index,
                    .pass = pass,
                    .kl_weight = position.kl_weight,
                    .progress = position.progress};
    Objective objective = strategy.objective(step);
    check_value(objective, own);
    if (pass == 0) value = kernels::sum_in_float64(objective.value);
    if (!objective.statistics.empty()) {
      if (weight == 0) std::ranges::for_each(objective.statistics, &Tensor::zero_);
      cluster_.sum(objective.statistics);
      strategy.absorb(objective.statistics, batch.size(), position.index);
    }
    if (!objective.surrogate.defined()) continue;
    const Tensor surrogate = remedies_.with_free_bits(objective, step);
    ascend(weight == 1 ? surrogate : surrogate * weight, groups_at(position));
  }
  return weight == 0 ? value.zero_() : value;
}

void Stepper::swap_averages() {
  model_optimizer_.swap_averages();
  guide_optimizer_.swap_averages();
}

NamedTensors Stepper::state() const {
  NamedTensors state = with_prefix(model_optimizer_.state(), "optimizer.model.");
  state.merge(with_prefix(guide_optimizer_.state(), "optimizer.guide."));
  state.merge(with_prefix(baseline_optimizer_.state(), "optimizer.strategy."));
  return state;
}

NamedTensors Stepper::unused_state(const NamedTensors& checkpoint) const {
  const auto steps = checkpoint.find("optimizer.model.steps");
  if (steps == checkpoint.end() || steps->second.any().item<bool>()) return {};
  NamedTensors unused = with_prefix(model_optimizer_.state(), "optimizer.model.");
  std::erase_if(unused, [](const auto& item) { return item.first.find("_moment.") == std::string::npos; });
  return unused;
}

}  // namespace lvzoo
