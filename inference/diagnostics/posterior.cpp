#include <lvzoo/core/error.h>
#include <lvzoo/core/log_space.h>
#include <lvzoo/inference/diagnostics/posterior.h>
#include <lvzoo/inference/particles/filter.h>
#include <lvzoo/models/distributions/markov_chain.h>
#include <lvzoo/models/grammars/grammar_model.h>

namespace lvzoo {
namespace {

Tensor chain_marginals(const Distribution& q, int64_t samples, Random& random) {
  const Tensor exact = q.exact_mean();
  return exact.defined() ? exact : q.sample(samples, random).z.front().mean(0);
}

// A few trajectories at a time, since each is as long as its sequence.
Moments trajectory_moments(const Distribution& q, int64_t samples, Random& random) {
  constexpr int64_t kAtOnce = 32;
  std::vector<Tensor> means, variances;
  for (int64_t done = 0; done < samples; done += kAtOnce)
    std::tie(variances.emplace_back(), means.emplace_back()) = torch::var_mean(q.sample(kAtOnce, random).z.front(), 0);
  return {torch::stack(means).mean(0), torch::stack(variances).mean(0), kAtOnce * std::ssize(means)};
}

Inferred mean_and_scale(const Moments& found) { return {found.mean, found.variance.sqrt()}; }

Inferred infer_under(const LatentSpace& space, const Batch& batch, const Distribution& q, int64_t samples,
                     Random& random) {
  if (space.is_tree()) throw ContractError("trees are inferred from the model's exact posterior alone");
  if (space.is_continuous()) return mean_and_scale(moments(space, q, samples, random));
  GreedySampler greedy(random);
  const Tensor likeliest = space.to_point(q.draw(1, greedy).z);
  if (space.is_per_position())
    return {likeliest.where(batch.mask.unsqueeze(1), -1), chain_marginals(q, samples, random)};
  return {likeliest, space.by_variable(moments(space, q, samples, random).mean)};
}

}  // namespace

Moments moments(const LatentSpace& space, const Distribution& q, int64_t samples, Random& random) {
  const torch::NoGradGuard no_gradient;
  if (const auto exact = q.exact_moments()) return *exact;
  if (space.is_trajectory()) return trajectory_moments(q, samples, random);
  if (space.is_chains()) return MarkovChain::state_shares(chain_marginals(q, samples, random));
  const auto [variance, mean] = torch::var_mean(as_units(q.sample(samples, random).z), 0);
  return {mean, variance, samples};
}

Moments moments(const Structure& posterior) {
  if (const auto exact = posterior.exact_moments()) return *exact;
  throw ContractError("the exact posterior of a continuous latent must give its exact_moments");
}

Inferred infer(const Model& model, const Batch& batch, const Distribution* q, Random& random, int64_t samples) {
  const torch::NoGradGuard no_gradient;
  if (const auto* admixture = dynamic_cast<const Admixture*>(&model))
    return mean_and_scale(admixture->filter(batch, samples, random).proportions);
  if (const auto* steps = dynamic_cast<const Stepwise*>(q);
      steps != nullptr && model.latent().is_trajectory() && !steps->looks_ahead())
    return mean_and_scale(filtered_moments(dynamic_cast<const Sequential&>(model), batch, q, samples, random));
  if (q != nullptr) return infer_under(model.latent(), batch, *q, samples, random);
  return infer_exactly(model.latent(), *model.posterior(batch));
}

Inferred infer_exactly(const LatentSpace& space, const Structure& posterior) {
  const torch::NoGradGuard no_gradient;
  if (space.is_continuous()) return mean_and_scale(moments(posterior));
  if (space.is_combinatorial())
    return {space.to_point(space.from_units(posterior.best().unsqueeze(0))), space.by_variable(posterior.marginals())};
  return {posterior.best(), posterior.marginals()};
}

Tree parses_of(const Model& model, const Batch& batch, const Inferred& inferred) {
  const torch::NoGradGuard no_gradient;
  if (const auto* compound = dynamic_cast<const CompoundGrammar*>(&model))
    return compound->parses(batch, inferred.latent.to(model.tensor_options()));
  const auto posterior = model.posterior(batch);
  if (const auto* tree = dynamic_cast<const Tree*>(posterior.get())) return *tree;
  throw ContractError("the exact posterior of a model whose latent is a tree must be a Tree");
}

double mutual_information(const Distribution& q, Random& random) {
  const torch::NoGradGuard no_gradient;
  Latents z = q.sample(1, random).z;
  for (Tensor& layer : z) layer = layer.transpose(0, 1);
  const Tensor log_q = total(q.log_prob(z));  // each example's sample under each example's q
  return std::max(0.0, (log_q.diagonal() - log_mean_exp(log_q, 1)).mean().item<double>());
}

int64_t active_units(const Moments& moments) {
  Tensor spread = moments.mean.var(0, /*unbiased=*/false);
  if (moments.samples > 0) spread = spread - moments.variance.mean(0) / moments.samples;
  return (spread > 0.01).sum().item<int64_t>();
}

}  // namespace lvzoo
