#include <lvzoo/models/distributions/log_space.h>
#include <lvzoo/models/structures/quadrature.h>
#include <lvzoo/models/support/error.h>

namespace lvzoo {
namespace {

constexpr double kFirstStep = 0.5;
constexpr int64_t kFirstRadius = 14;  // in steps
constexpr int64_t kLargestRadius = 112;
constexpr int kMostHalvings = 9;
constexpr double kNegligible = 14;  // nats below an example's highest point

// All integer points [n, D] within `radius` of the origin along every axis.
Tensor cube(int64_t radius, int64_t dimensions) {
  const std::vector<Tensor> axes(dimensions, torch::arange(-radius, radius + 1));
  return torch::stack(torch::meshgrid(axes, "ij"), -1).view({-1, dimensions});
}

// The points of a grid twice as fine that lie within one old step of these.
Tensor subdivide(const Tensor& cells) {
  constexpr int64_t kSpan = int64_t{1} << 24;
  const int64_t dimensions = cells.size(1);
  const Tensor places = torch::tensor({int64_t{1}, kSpan}).narrow(0, 0, dimensions);
  const Tensor keys = ((2 * cells.unsqueeze(1) + cube(2, dimensions) + kSpan / 2) * places).sum(2);
  return std::get<0>(torch::_unique(keys)).unsqueeze(1).floor_divide(places) % kSpan - kSpan / 2;
}

class Lattice {
 public:
  Lattice(const Gaussian& reference, const Nodes::Function& log_density, int64_t piece, Tensor cells, double step)
      : cells_(std::move(cells)), step_(step) {
    const torch::NoGradGuard no_gradient;
    points_ = reference.value(cells_.to(reference.mean().options()) * step);
    log_volume_ = (reference.log_scale() + std::log(step)).sum();
    // The scores of a fine grid fill hundreds of megabytes, so they stay in their pieces and are never copied whole.
    std::vector<Tensor> pieces = Nodes::points(points_, piece).map(log_density, {});
    std::vector<Tensor> log_sums, peaks;
    for (const Tensor& scores : pieces) {
      log_sums.push_back(log_sum_exp(scores, 0));
      peaks.push_back(scores.amax(0));
    }
    log_integral_ = log_sum_exp(torch::stack(log_sums).to(torch::kDouble), 0) + log_volume_;
    const Tensor highest = finite_max(torch::stack(peaks), 0);
    for (Tensor& scores : pieces) scores = (highest - scores).amin(1);
    depth_ = torch::cat(pieces).cpu();
  }

  const Tensor& log_integral() const { return log_integral_; }
  const Tensor& log_volume() const { return log_volume_; }
  Tensor points_with_mass() const { return points_.index({(depth_ < kNegligible).to(points_.device())}); }
  bool reaches(int64_t radius) const {
    return (cells_.index({depth_ < kNegligible}).abs() == radius).any().item<bool>();
  }
  // A narrow peak may hide between the points of a coarse grid, so coarse grids give up less.
  Tensor cells_to_refine() const { return cells_.index({depth_ < kNegligible + 200 * step_ * step_}); }

 private:
  Tensor cells_;
  double step_;
  Tensor points_;
  Tensor log_volume_;
  Tensor log_integral_;
  Tensor depth_;  // for each point, the least distance below any example's highest point
};

}  // namespace

Enumeration quadrature(const Gaussian& reference, const Nodes::Function& log_density, int64_t piece,
                       const std::vector<Tensor>& parameters) {
  const int64_t dimensions = reference.mean().size(1);
  double step = kFirstStep;
  int64_t radius = kFirstRadius;
  Lattice grid(reference, log_density, piece, cube(radius, dimensions), step);
  if (!grid.log_integral().isfinite().all().item<bool>()) throw Divergence("the integrand is not finite");
  while (grid.reaches(radius)) {
    radius *= 2;
    if (radius > kLargestRadius) throw Divergence("quadrature found mass too far from the prior");
    grid = Lattice(reference, log_density, piece, cube(radius, dimensions), step);
  }
  for (int halving = 0; halving < kMostHalvings; ++halving) {
    const Tensor coarse = grid.log_integral();
    step /= 2;
    grid = Lattice(reference, log_density, piece, subdivide(grid.cells_to_refine()), step);
    if ((grid.log_integral() - coarse).abs().max().item<double>() < kQuadratureTolerance) {
      const auto score = [log_density, volume = grid.log_volume()](const Latents& z) {
        return log_density(z) + volume;
      };
      return {Nodes::points(grid.points_with_mass(), piece), score, parameters};
    }
  }
  throw Divergence("quadrature did not settle: the posterior is too narrow for its finest grid");
}

}  // namespace lvzoo
