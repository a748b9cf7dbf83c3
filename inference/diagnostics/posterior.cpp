#include <lvzoo/core/error.h>
#include <lvzoo/core/log_space.h>
#include <lvzoo/inference/diagnostics/posterior.h>
#include <lvzoo/models/distributions/markov_chain.h>
#include <lvzoo/models/grammars/grammar_model.h>

namespace lvzoo {
namespace {

constexpr int64_t kSamplesToInfer = 256;

Tensor chain_marginals(const Distribution& q, int64_t samples, Random& random) {
  const Tensor exact = q.exact_mean();
  return exact.defined() ? exact : q.sample(samples, random).z.front().mean(0);
}

Inferred mean_and_scale(const Moments& found) { return {found.mean, found.variance.sqrt()}; }

Inferred infer_under(const LatentSpace& space, const Batch& batch, const Distribution& q, Random& random) {
  GreedySampler greedy(random);
  const auto likeliest = [&] { return torch::cat(q.draw(1, greedy).z, 2).squeeze(0); };
  const auto estimated = [&] { return moments(space, q, kSamplesToInfer, random); };
  switch (space.kind) {
    case LatentKind::Bits:
      return {likeliest(), estimated().mean};
    case LatentKind::Category:
      return {likeliest().argmax(1), estimated().mean};
    case LatentKind::Categories:
      return {likeliest().argmax(2), estimated().mean.unflatten(1, space.sizes)};
    case LatentKind::Chains:
      return {likeliest().argmax(3).where(batch.mask.unsqueeze(1), -1), chain_marginals(q, kSamplesToInfer, random)};
    case LatentKind::Gaussian:
      return mean_and_scale(estimated());
    case LatentKind::Tree:
      break;
  }
  throw ContractError("trees are inferred from the model's exact posterior alone");
}

}  // namespace

Moments moments(const LatentSpace& space, const Distribution& q, int64_t samples, Random& random) {
  const torch::NoGradGuard no_gradient;
  if (const auto exact = q.exact_moments()) return *exact;
  if (space.is_per_position()) return MarkovChain::state_shares(chain_marginals(q, samples, random));
  const auto [variance, mean] = torch::var_mean(as_units(q.sample(samples, random).z), 0);
  return {mean, variance, samples};
}

Moments moments(const Structure& posterior) {
  if (const auto exact = posterior.exact_moments()) return *exact;
  throw ContractError("the exact posterior of a continuous latent must give its exact_moments");
}

Inferred infer(const Model& model, const Batch& batch, const Distribution* q, Random& random) {
  const torch::NoGradGuard no_gradient;
  if (q != nullptr) return infer_under(model.latent(), batch, *q, random);
  const auto posterior = model.posterior(batch);
  if (model.latent().is_continuous()) return mean_and_scale(moments(*posterior));
  if (const LatentSpace& space = model.latent(); space.kind == LatentKind::Categories)
    return {posterior->best().unflatten(1, space.sizes).argmax(2), posterior->marginals().unflatten(1, space.sizes)};
  return {posterior->best(), posterior->marginals()};
}

Tree parses_of(const Model& model, const Batch& batch, const Inferred& inferred) {
  const torch::NoGradGuard no_gradient;
  if (const auto* compound = dynamic_cast<const CompoundGrammar*>(&model))
    return compound->parses(batch, inferred.latent.to(model.tensor_options()));
  const auto posterior = model.posterior(batch);
  if (const auto* tree = dynamic_cast<const Tree*>(posterior.get())) return *tree;
  throw ContractError("the exact posterior of a model whose latent is a tree must be a Tree");
}

Latents as_latents(const LatentSpace& space, const Tensor& latent, const torch::TensorOptions& options) {
  const Tensor sample = latent.unsqueeze(0);
  switch (space.kind) {
    case LatentKind::Tree:
      return {sample};
    case LatentKind::Category:
    case LatentKind::Categories:
    case LatentKind::Chains:
      return {indicators(sample, space.sizes.back(), options)};
    case LatentKind::Bits:
    case LatentKind::Gaussian:
      return space.from_units(sample.to(options.dtype()));
  }
  throw std::logic_error("unknown kind of latent");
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
