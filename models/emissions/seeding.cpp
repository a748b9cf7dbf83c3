#include <lvzoo/core/machine/memory.h>
#include <lvzoo/models/emissions/seeding.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

using torch::Tensor;

Tensor squared_distances(const Tensor& points, const Tensor& centres) {
  return (points.square().sum(1, /*keepdim=*/true) + centres.square().sum(1) - 2 * points.mm(centres.t())).clamp_min(0);
}

Tensor spread_centres(const Tensor& points, int64_t clusters) {
  const int64_t trials = 2 + std::llround(std::log(clusters));
  std::vector<Tensor> centres{points.index_select(0, torch::randint(points.size(0), {1}))};
  Tensor nearest = squared_distances(points, centres.front());
  while (std::ssize(centres) < clusters) {
    const Tensor candidates = points.index_select(0, (nearest.squeeze(1) + 1e-12).multinomial(trials, true));
    const Tensor outcomes = squared_distances(points, candidates).minimum(nearest);
    const auto best = outcomes.sum(0).argmin().item<int64_t>();
    centres.push_back(candidates.narrow(0, best, 1));
    nearest = outcomes.narrow(1, best, 1);
  }
  return torch::cat(centres);
}

}  // namespace

Tensor k_means(const Tensor& points, int64_t clusters) {
  constexpr int kLloydSteps = 10;
  require_memory(64.0 * static_cast<double>(clusters) * static_cast<double>(points.size(0)),
                 fmt::format("seeding {} clusters", clusters));
  Tensor centres = spread_centres(points, clusters);
  Tensor members;
  for (int step = 0; step < kLloydSteps; ++step) {
    members = torch::one_hot(squared_distances(points, centres).argmin(1), clusters).to(points.dtype());
    centres = cluster_means(members, points, centres, 1e-6);
  }
  return members;
}

Tensor nearest_seeds(const Tensor& rows, int64_t clusters) {
  Tensor nearest = torch::full({rows.size(0)}, rows.size(1) + 1, rows.options());
  const Tensor members = torch::zeros({rows.size(0)}, torch::kLong);
  for (int64_t cluster = 0; cluster < clusters; ++cluster) {
    const Tensor seed = rows.index_select(0, (nearest.floor().square() + 1e-9).multinomial(1));
    // The noise shares out the many ties.
    const Tensor distance = (rows != seed).logical_and(~rows.isnan()).sum(1) + torch::rand_like(nearest);
    members.masked_fill_(distance < nearest, cluster);
    nearest = nearest.minimum(distance);
  }
  return members;
}

Tensor cluster_means(const Tensor& members, const Tensor& values, const Tensor& prior, double weight) {
  const Tensor seen = (~values.isnan()).to(values.dtype());
  return (members.t().mm(values.nan_to_num()) + weight * prior) / (members.t().mm(seen) + weight);
}

}  // namespace lvzoo
