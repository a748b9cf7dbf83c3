#include <lvzoo/core/error.h>
#include <lvzoo/core/log_space.h>
#include <lvzoo/inference/exact/expectations.h>
#include <lvzoo/models/structures/chain.h>
#include <lvzoo/models/structures/tree_distribution.h>

namespace lvzoo {
namespace {

constexpr int64_t kMostBitsHeldAtOnce = 14;

// Gives the points of a grid where a draw asks for noise.
class GridSampler : public PathwiseSampler {
 public:
  GridSampler(Random& unused, Tensor points) : PathwiseSampler(unused), points_(std::move(points)) {}
  Tensor noise(torch::IntArrayRef shape, const torch::TensorOptions& /*options*/) override {
    return points_.unsqueeze(1).expand(shape);
  }

 private:
  Tensor points_;
};

// The trapezoid rule for standard normal noise: points [n, D], on a disc that misses less than 1e-8 of the mass.
Tensor noise_grid(int64_t dimensions, const torch::TensorOptions& options) {
  constexpr double kRadius = 6.2;
  const std::vector<Tensor> axes(dimensions, torch::linspace(-kRadius, kRadius, dimensions == 1 ? 249 : 63, options));
  const Tensor square = torch::stack(torch::meshgrid(axes, "ij"), -1).view({-1, dimensions});
  return square.index({square.norm(2, 1) <= kRadius});
}

// Latent values with the probability that q gives each, and their log-weights; both [n, B].
struct Support {
  Tensor log_mass;
  Tensor log_weight;

  Tensor mean_log_weight() const { return weighted_sum(log_mass.exp().t(), log_weight.t()); }
};

Support support(const Model& model, const Batch& batch, const std::shared_ptr<Distribution>& q, const Latents& nodes,
                double kl_weight) {
  Random unused(0);
  const Step step{.model = model, .batch = batch, .random = unused, .kl_weight = kl_weight};
  if (!model.latent().is_continuous()) {
    const Scored scored = score(step, q, {nodes, q->log_prob(nodes)});
    return {scored.log_q, scored.log_weight};
  }
  const Tensor noise = nodes.front().squeeze(1);
  GridSampler grid(unused, noise);
  const Tensor all = noise_grid(noise.size(1), noise.options());
  const Tensor log_mass = -0.5 * noise.square().sum(1, /*keepdim=*/true) - (-0.5 * all.square().sum(1)).logsumexp(0);
  return {log_mass, score(step, q, q->draw(noise.size(0), grid)).log_weight};
}

Nodes nodes_under_q(const Model& model, const Batch& batch) {
  if (!model.latent().is_continuous()) return model.all_latents(batch);
  const int64_t piece = std::max<int64_t>(1, model.shared_nodes_at_once(batch) / batch.size());
  return Nodes::points(noise_grid(model.latent().units(), model.tensor_options()), piece);
}

// E log of the mean of K independent weights. Since log w is the integral of exp(-t) - exp(-t w) over log t, and
// independent weights multiply inside the expectation, K samples cost no more than one.
Tensor multi_sample_bound(const Support& support, int64_t samples) {
  constexpr double kStep = 0.4;
  constexpr double kFirstLogTime = -28;
  constexpr double kDeepest = 300;
  const Tensor log_z = log_sum_exp(support.log_mass + support.log_weight, 0).detach();
  const Tensor log_share = support.log_weight - log_z - std::log(samples);
  const double last = std::min(kDeepest, 5 - log_share.min().item<double>());
  const Tensor log_time = torch::arange(kFirstLogTime, std::max(5.0, last), kStep, log_z.options()).unsqueeze(1);
  const Tensor decay = (-(log_time.unsqueeze(2) + log_share).clamp_max(10).exp()).exp();
  const Tensor transform = (support.log_mass.exp() * decay).sum(1);
  return log_z + kStep * ((-log_time.exp()).exp() - transform.pow(samples)).sum(0);
}

Tensor chain_elbo(const Model& model, const Batch& batch, const Distribution& guide, double kl_weight) {
  const auto posterior = model.posterior(batch);
  const auto* chain = dynamic_cast<const Chain*>(posterior.get());
  const auto* q = dynamic_cast<const MarkovChain*>(&guide);
  if (chain == nullptr || q == nullptr) {
    throw ContractError("the exact ELBO over chains needs a posterior that is a Chain and a q that is a MarkovChain");
  }
  Tensor elbo = chain->lower_bound(*q);
  if (kl_weight == 1) return elbo;
  const auto tables = posterior->potentials();
  const Chain prior(tables[0], tables[1], torch::zeros_like(tables[2].narrow(0, 0, 1)),
                    torch::zeros_like(batch.mask, torch::kLong), batch.lengths);
  return elbo + (kl_weight - 1) * prior.lower_bound(*q);
}

Tensor tree_elbo(const Model& model, const Batch& batch, const Distribution& guide, double kl_weight) {
  const auto posterior = model.posterior(batch);
  const auto* tree = dynamic_cast<const Tree*>(posterior.get());
  const auto* q = dynamic_cast<const TreeDistribution*>(&guide);
  if (tree == nullptr || q == nullptr)
    throw ContractError(
        "the exact ELBO over trees needs a posterior that is a Tree and a q that is a TreeDistribution");
  return q->lower_bound(*tree, kl_weight);
}

bool fits_in_one_list(const LatentSpace& space) {
  return space.is_combinatorial() ? space.configurations() <= 1 << kMostBitsHeldAtOnce : !space.grows_with_length();
}

Tensor cross_entropy_with_posterior(const Model& model, const Guide& guide, const Batch& batch) {
  const auto posterior = model.posterior(batch);
  const auto* listed = dynamic_cast<const Enumeration*>(posterior.get());
  const Nodes nodes = listed != nullptr ? listed->nodes() : model.all_latents(batch);
  const Tensor mass = listed != nullptr ? listed->counts().front() : posterior->marginals().t();
  return (mass * total(guide.forward(batch)->log_prob(nodes.make(0, nodes.count)))).sum(0);
}

}  // namespace

GuideGraph GuideGraph::of(const Guide& guide, const Batch& batch) {
  return {[&guide, batch] { return guide.forward(batch); }, guide.parameters()};
}

bool has_exact_elbo(const LatentSpace& space, const Distribution& q) {
  if (space.is_per_position()) return dynamic_cast<const MarkovChain*>(&q) != nullptr;
  return !space.is_tree() || dynamic_cast<const TreeDistribution*>(&q) != nullptr;
}

Tensor exact_elbo(const Model& model, const Batch& batch, const GuideGraph& q, double kl_weight) {
  if (model.latent().is_per_position()) return chain_elbo(model, batch, *q.build(), kl_weight);
  if (model.latent().is_tree()) return tree_elbo(model, batch, *q.build(), kl_weight);
  std::vector<Tensor> leaves = model.parameters();
  leaves.insert(leaves.end(), q.leaves.begin(), q.leaves.end());
  const auto piece = [&model, batch, build = q.build, kl_weight](const Latents& nodes) {
    return support(model, batch, build(), nodes, kl_weight).mean_log_weight();
  };
  return total(nodes_under_q(model, batch).map(piece, leaves));
}

bool is_affordable(const Target& target, const Model& model) {
  if (!model.exact_is_affordable()) return false;
  if (model.latent().is_trajectory()) return target.kind == Target::Kind::Likelihood;
  if (target.kind == Target::Kind::Likelihood || (target.kind == Target::Kind::Bound && target.samples == 1))
    return true;
  return fits_in_one_list(model.latent()) &&
         (target.kind == Target::Kind::Bound || target.kind == Target::Kind::InclusiveKl);
}

Tensor exact_target(const Target& target, const Model& model, const Guide* guide, const Batch& batch) {
  if (target.kind == Target::Kind::Likelihood) return model.posterior(batch)->log_partition();
  if (target.kind == Target::Kind::InclusiveKl) return cross_entropy_with_posterior(model, *guide, batch);
  if (target.samples == 1) return exact_elbo(model, batch, GuideGraph::of(*guide, batch));
  const Nodes nodes = nodes_under_q(model, batch);
  return multi_sample_bound(support(model, batch, guide->forward(batch), nodes.make(0, nodes.count), 1),
                            target.samples);
}

}  // namespace lvzoo
