#include <lvzoo/core/error.h>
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

void check_objective(const Objective& objective, const Batch& batch, bool has_parameters) {
  if (!objective.value.defined() || objective.value.numel() != batch.size()) {
    throw ContractError(fmt::format(
        "the strategy's Objective::value has the shape [{}], and should hold one value for each of {} examples",
        fmt::join(objective.value.sizes(), ", "), batch.size()));
  }
  if (objective.surrogate.defined() && has_parameters && !objective.surrogate.requires_grad()) {
    throw ContractError("the strategy's Objective::surrogate depends on no parameter; was all of it detached?");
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

Tensor Stepper::step(Strategy& strategy, const Batch& batch, const Position& position, Random& random) {
  kernels::use_bfloat16(bfloat16_);
  const auto scores_stay_float32 = c10::make_scope_exit([] { kernels::use_bfloat16(false); });

  // A rank with no example of its own repeats one, at weight 0, so that it still joins every sum.
  const bool shared = cluster_.size() > 1;
  const bool idle = cluster_.rank() >= batch.size();
  Batch part = shared
                   ? batch.select(torch::arange(idle ? 0 : cluster_.rank(), idle ? 1 : batch.size(), cluster_.size()))
                   : batch;
  const double presence = idle ? 0 : 1;
  part.dropout = remedies_.dropout(random);

  std::vector<std::pair<Optimizer*, double>> groups{{&guide_optimizer_, guide_rate_},
                                                    {&baseline_optimizer_, guide_rate_}};
  if (!position.guide_only) groups.emplace_back(&model_optimizer_, model_rate_);
  std::vector<Tensor> parameters;
  for (const auto& [optimizer, rate] : groups)
    std::ranges::copy(optimizer->parameters(), std::back_inserter(parameters));

  Tensor value;
  for (int64_t pass = 0; pass < strategy.passes(); ++pass) {
    const Step step{*run_.model,        guide_, part,    random,           position.index, pass,
                    position.kl_weight, true,   nullptr, position.progress};
    Objective objective = strategy.objective(step);
    check_objective(objective, part, !parameters.empty());
    if (pass == 0) value = kernels::sum_in_float64(objective.value);
    if (idle) value.zero_();
    if (!objective.statistics.empty()) {
      if (idle) std::ranges::for_each(objective.statistics, &Tensor::zero_);
      cluster_.sum(objective.statistics);
      strategy.absorb(objective.statistics, batch.size(), position.index);
    }
    if (!objective.surrogate.defined()) continue;

    Tensor surrogate = remedies_.with_free_bits(objective, step);
    if (shared)
      surrogate = surrogate * (presence * static_cast<double>(part.size()) / static_cast<double>(batch.size()));
    std::vector<Tensor> gradients = gradients_of(surrogate, parameters);
    cluster_.sum(gradients);
    std::span<const Tensor> rest(gradients);
    for (const auto& [optimizer, rate] : groups) {
      optimizer->ascend(rest.first(optimizer->parameters().size()), rate * position.rate);
      rest = rest.subspan(optimizer->parameters().size());
    }
  }
  return value;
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
