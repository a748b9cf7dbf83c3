#include <lvzoo/core/machine/memory.h>
#include <lvzoo/inference/particles/filter.h>
#include <lvzoo/models/state_space/linear_gaussian.h>
#include <lvzoo/models/state_space/neural_state_space.h>
#include <lvzoo/train/config/settings.h>
#include <lvzoo/train/queries/forecasts.h>

namespace lvzoo {
namespace {

// Each particle of the filter goes on along several paths, since a step ahead costs little beside the sequence.
LinearGaussian::Forecast forecast_by_particles(const Run& run, const NeuralStateSpace& model, const Batch& one,
                                               int64_t steps, Random& random) {
  constexpr int64_t kPathsOfAParticle = 16;
  Sampler hard(random);
  auto [log_weights, past] =
      particle_filter(model, one, run.proposal(one, random).get(), run.settings->scoring.eval_samples, hard, random);
  const Tensor ancestors = systematic_ancestors(log_weights.repeat_interleave(kPathsOfAParticle, 0),
                                                random.uniform({1}, log_weights.options()));
  for (Tensor& part : past) part = part.index_select(0, ancestors.squeeze(1).floor_divide(kPathsOfAParticle));
  std::vector<Tensor> states(steps), means(steps), variances(steps);
  for (int64_t step = 0; step < steps; ++step) {
    const auto [z, x] = model.draw_step(past, random, 1);
    states[step] = z.mean(0);
    std::tie(variances[step], means[step]) = torch::var_mean(x.to(torch::kDouble).unsqueeze(1), 0);
  }
  return {torch::stack(states, 1).to(torch::kDouble), torch::stack(means, 1), torch::stack(variances, 1)};
}

}  // namespace

bool can_forecast_trajectories(const Model& model) {
  return dynamic_cast<const LinearGaussian*>(&model) != nullptr ||
         dynamic_cast<const NeuralStateSpace*>(&model) != nullptr;
}

void forecast_trajectories(const Run& run, const EncodedDataset& examples, int64_t steps, Observer& observer,
                           const std::function<void(const Prediction&)>& emit) {
  const Model& model = *run.model;
  examples.require_room(model, 1);
  require_memory(static_cast<double>(steps) * (1000 + model.footprint(1)), fmt::format("--steps {}", steps));
  if (model.data().inputs() > 0) observer.note("The inputs are taken to keep their last values.");
  const auto* linear = dynamic_cast<const LinearGaussian*>(&model);
  Random random = run.random("predict");
  for (int64_t row = 0; row < examples.size(); ++row) {
    observer.check_interrupt();
    const Batch one = examples.batch({&row, 1}, model.tensor_options());
    const auto [state, mean, variance] =
        linear != nullptr
            ? linear->forecast(one, steps)
            : forecast_by_particles(run, dynamic_cast<const NeuralStateSpace&>(model), one, steps, random);
    for (int64_t step = 0; step < steps; ++step) {
      emit({.origin = origin_of(examples.data(), row),
            .step = step + 1,
            .state = state[0][step].cpu(),
            .mean = mean[0][step].cpu(),
            .variance = variance[0][step].cpu()});
    }
  }
}

}  // namespace lvzoo
