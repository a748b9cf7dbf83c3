#include <lvzoo/inference/diagnostics/posterior.h>
#include <lvzoo/models/distributions/categorical.h>
#include <lvzoo/models/distributions/gaussian.h>
#include <lvzoo/models/distributions/log_space.h>
#include <lvzoo/models/distributions/markov_chain.h>

namespace lvzoo {

Moments moments(const Distribution& q, int64_t samples, Random& random) {
  const torch::NoGradGuard no_gradient;
  if (const auto* gaussian = dynamic_cast<const Gaussian*>(&q))
    return {gaussian->mean(), (2 * gaussian->log_scale()).exp()};
  const auto of_indicators = [](const Tensor& mean) { return Moments{mean, mean * (1 - mean)}; };
  if (const auto* category = dynamic_cast<const Categorical*>(&q)) return of_indicators(category->marginals());
  if (const auto* chain = dynamic_cast<const MarkovChain*>(&q)) {
    const Tensor visits = chain->expectations().states.sum(2);
    return of_indicators((visits / visits.sum(2, /*keepdim=*/true)).flatten(1));
  }
  const auto [variance, mean] = torch::var_mean(torch::cat(q.sample(samples, random).z, 2), 0);
  return {mean, variance, samples};
}

Moments moments(const Enumeration& posterior) {
  const auto powers = posterior.expectation([](const Tensor& z) { return torch::cat({z, z.square()}, 1); }).chunk(2, 1);
  return {powers[0], (powers[1] - powers[0].square()).clamp_min(1e-12)};
}

Inferred infer(const Model& model, const Batch& batch, const Distribution* q, Random& random) {
  constexpr int64_t kSamples = 256;
  const torch::NoGradGuard no_gradient;
  const LatentKind kind = model.latent().kind;
  const auto posterior = q == nullptr ? model.posterior(batch) : nullptr;
  if (kind == LatentKind::Gaussian) {
    const Moments found =
        q != nullptr ? moments(*q, kSamples, random) : moments(dynamic_cast<Enumeration&>(*posterior));
    return {found.mean, found.variance.sqrt()};
  }
  if (q == nullptr) return {posterior->best(), posterior->marginals()};

  GreedySampler greedy(random);
  const Tensor best = torch::cat(q->draw(1, greedy).z, 2).squeeze(0);
  if (kind == LatentKind::Chains) {
    return {best.argmax(3).where(batch.mask.unsqueeze(1), -1),
            dynamic_cast<const MarkovChain&>(*q).expectations().states};
  }
  return {kind == LatentKind::Category ? best.argmax(1) : best, moments(*q, kSamples, random).mean};
}

Latents as_latents(const LatentSpace& space, const Tensor& latent, const torch::TensorOptions& options) {
  const Tensor sample = latent.unsqueeze(0);
  if (space.kind == LatentKind::Tree) return {sample};
  if (space.kind == LatentKind::Category || space.kind == LatentKind::Chains) {
    return {indicators(sample, space.sizes.back(), options)};
  }
  return torch::split_with_sizes_copy(sample.to(options.dtype()), space.sizes, 2);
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
