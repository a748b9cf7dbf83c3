// Boxes lie in a coordinate u, where z = 2 sinh(u / 2) prior scales, so that a few of them reach far into the tails.
// They are [n, 2, D]: the lowest corner, and the widths. train/export/scripts/quadrature.torchscript is the same
// algorithm.
#include <lvzoo/core/error.h>
#include <lvzoo/core/log_space.h>
#include <lvzoo/models/structures/quadrature.h>

#include <numbers>

namespace lvzoo {
namespace {

constexpr int64_t kNodes = 9;  // along each axis of a box
constexpr int64_t kFirstRadius = 8, kLargestRadius = 40;
constexpr int64_t kMostBoxes = 1 << 16, kMostHalvings = 128;  // for one example
constexpr double kNegligible = 12;   // nats below an example's integral, for what one box may miss
constexpr double kSmooth = 4;        // the most `slack` of a box whose nodes resolve it: a Gaussian over 5 deviations
constexpr double kAgreement = 0.02;  // nats between the two rules; the finer one is then some hundred times closer

// The rule on [0, 1] with an even number of intervals: the nodes, and their weights.
std::pair<Tensor, Tensor> clenshaw_curtis(int64_t intervals) {
  const Tensor degrees = torch::arange(intervals + 1, torch::kDouble), angles = degrees * std::numbers::pi / intervals;
  const Tensor integrals = (1 / (1 - degrees.square())).where(degrees % 2 == 0, 0);  // of the Chebyshev polynomials
  return {(1 - angles.cos()) / 2, torch::linalg_solve(degrees.outer(angles).cos(), integrals)};
}

// The rule of a box, over its nodes with the first axis slowest.
struct BoxRule {
  BoxRule(int64_t dimensions, torch::Device device) {
    const auto [places, fine] = clenshaw_curtis(kNodes - 1);
    const Tensor coarse = torch::zeros_like(fine), identity = torch::eye(kNodes, torch::kDouble);
    coarse.slice(0, 0, kNodes, 2).copy_(clenshaw_curtis(kNodes / 2).second);
    const Tensor share =
        (places.slice(0, 1, -1) - places.slice(0, 0, -2)) / (places.slice(0, 2) - places.slice(0, 0, -2));
    const Tensor off_chord = identity.slice(1, 1, -1) - identity.slice(1, 0, -2).lerp(identity.slice(1, 2), share);
    nodes = torch::cartesian_prod(std::vector(dimensions, places)).view({-1, dimensions}).to(device);
    weights = (dimensions == 1 ? torch::stack({fine, coarse}, 1)
                               : torch::stack({fine.kron(fine), coarse.kron(fine), fine.kron(coarse)}, 1))
                  .to(device);
    bends =
        (dimensions == 1 ? off_chord : torch::cat({off_chord.kron(identity), identity.kron(off_chord)}, 1)).to(device);
  }

  Tensor nodes;    // [P, D]
  Tensor weights;  // [P, 1 + D]: the fine rule, and that with the coarse rule along each axis
  Tensor bends;    // [P, D * inner nodes]: by axis, how far a value lies from the chord between its neighbours
};

// The boxes of width 2 out to `radius`, and not within `inner`.
Tensor ring(int64_t inner, int64_t radius, int64_t dimensions) {
  const Tensor corners =
      torch::cartesian_prod(std::vector(dimensions, torch::arange(-radius, radius, 2, torch::kDouble)))
          .view({-1, dimensions});
  return torch::stack({corners, torch::full_like(corners, 2)}, 1).index({(corners + 1).abs().amax(1) > inner});
}

Tensor halves(const Tensor& boxes, int64_t axis) {
  const Tensor lower = boxes.clone();
  const Tensor width = lower.select(1, 1).select(1, axis).div_(2);
  const Tensor upper = lower.clone();
  upper.select(1, 0).select(1, axis).add_(width);
  return torch::cat({lower, upper});
}

// Finer within 7 prior scales, where a decoder has its detail.
Tensor first_boxes(int64_t dimensions) {
  Tensor central = ring(0, kFirstRadius / 2, dimensions);
  for (int64_t halving = 0; halving < (dimensions == 1 ? 5 : 2); ++halving)
    central = halves(central, halving % dimensions);
  return torch::cat({central, ring(kFirstRadius / 2, kFirstRadius, dimensions)});
}

// Boxes, and what is known of each for each example, as [n, B].
struct Partition {
  Tensor boxes;
  Tensor log_mass;   // -inf where the box is not one of the example's
  Tensor log_doubt;  // how much the mass may be off; -inf where the box is resolved
  Tensor axis;       // along which to halve it

  Partition with(const Partition& more) const {
    return {torch::cat({boxes, more.boxes}), torch::cat({log_mass, more.log_mass}),
            torch::cat({log_doubt, more.log_doubt}), torch::cat({axis, more.axis})};
  }
  Partition without(const Tensor& pairs) const {
    const Tensor rest = log_mass.masked_fill(pairs, kLogZero), used = (rest > kLogZero).any(1).nonzero().squeeze(1);
    return {boxes.index_select(0, used), rest.index_select(0, used),
            log_doubt.masked_fill(pairs, kLogZero).index_select(0, used), axis.index_select(0, used)};
  }
};

class Integrand {
 public:
  Integrand(const Gaussian& reference, Nodes::Function log_density, FisherCoordinates coordinates, int64_t piece)
      : mean_(reference.mean().detach()),
        log_scale_(reference.log_scale().detach()),
        log_density_(std::move(log_density)),
        coordinates_(std::move(coordinates)),
        rule_(mean_.size(1), mean_.device()),
        piece_(piece) {}

  struct Points {
    Tensor z;           // [n, P, D]
    Tensor log_volume;  // [n, P]: the box's volume, as stretched at each node
    Tensor log_prior;   // [n, P], up to a constant
  };
  Points points_of(const Tensor& boxes) const {
    const Tensor widths = boxes.narrow(1, 1, 1), half = (boxes.narrow(1, 0, 1) + widths * rule_.nodes) / 2;
    const Tensor noise = 2 * half.sinh();
    return {(mean_ + log_scale_.exp() * noise).to(mean_.dtype()), ((widths * half.cosh()).log() + log_scale_).sum(2),
            -noise.square().sum(2) / 2};
  }
  const BoxRule& rule() const { return rule_; }

  // `wanted` is [n, B], or undefined for every example.
  Partition examine(const Tensor& boxes, const Tensor& wanted) const {
    const int64_t at_once = std::max<int64_t>(1, piece_ / rule_.nodes.size(0));
    std::vector<Tensor> found;
    for (int64_t first = 0; first < boxes.size(0); first += at_once) {
      found.push_back(examine_piece(boxes.slice(0, first, first + at_once),
                                    wanted.defined() ? wanted.slice(0, first, first + at_once) : wanted));
    }
    const Tensor all = torch::cat(found, 1);
    return {boxes, all[0], all[1], all[2].to(torch::kChar)};
  }

 private:
  // Half the squared distance that the decoder moves across half of each box, by axis: [n, D].
  Tensor decoder_slack(const Tensor& z) const {
    const int64_t boxes = z.size(0), dimensions = z.size(2);
    if (!coordinates_) return torch::zeros({boxes, dimensions}, z.options());
    const Tensor thinned =
        z.view({boxes, kNodes, -1, dimensions}).slice(1, 0, kNodes, kNodes / 2).slice(2, 0, kNodes, kNodes / 2);
    const Tensor places = coordinates_(thinned.flatten(0, 2)).unflatten(0, thinned.sizes().slice(0, 3));
    std::vector<Tensor> by_axis;
    for (int64_t axis = 1; axis <= dimensions; ++axis)
      by_axis.push_back(places.diff(1, axis).square().sum(3).amax({1, 2}) / 2);
    return torch::stack(by_axis, 1);
  }

  // The three tables of a Partition, [3, n, B].
  Tensor examine_piece(const Tensor& boxes, const Tensor& wanted) const {
    const Points points = points_of(boxes);
    const Tensor scores = torch::cat(Nodes::points(points.z.flatten(0, 1), piece_).map(log_density_, {}))
                              .unflatten(0, {boxes.size(0), -1})
                              .mT();
    const auto pairs =
        (wanted.defined() ? wanted : torch::ones_like(scores.select(2, 0), torch::kBool)).nonzero_numpy();
    const Tensor &box = pairs[0], &example = pairs[1];
    const Tensor own = scores.index({box, example}).to(torch::kDouble);
    const Tensor values = own + points.log_volume.index_select(0, box), peak = values.amax(1, /*keepdim=*/true);
    const Tensor log_sums = (values - peak).exp().mm(rule_.weights).log();
    const Tensor log_mass = (peak + log_sums.narrow(1, 0, 1)).where(peak != kLogZero, kLogZero);
    const Tensor rounding = peak.abs() * (mean_.scalar_type() == torch::kDouble ? 1e-14 : 1e-6);

    // How far the integrand may rise between the nodes. Under a parabola that is a quarter of the bend.
    const Tensor bends = (own - points.log_prior.index_select(0, box)).mm(rule_.bends).nan_to_num(0, 0, 0).abs();
    const Tensor slack =
        (8 * bends.unflatten(1, {boxes.size(2), -1}).amax(2)).maximum(decoder_slack(points.z).index_select(0, box));
    const Tensor gap = (log_sums.slice(1, 1) - log_sums.narrow(1, 0, 1)).abs().clamp_max(1);
    const auto [log_doubt, axis] =
        (peak + slack)
            .where(slack > kSmooth + 8 * rounding, (log_mass + gap.log()).where(gap > kAgreement + rounding, kLogZero))
            .max(1);
    Tensor tables = torch::full({3, scores.size(0), scores.size(1)}, kLogZero, own.options());
    tables[2].zero_();
    return tables.index_put_({torch::indexing::Slice(), box, example},
                             torch::stack({log_mass.squeeze(1), log_doubt, axis.to(own.dtype())}));
  }

  Tensor mean_, log_scale_;
  Nodes::Function log_density_;
  FisherCoordinates coordinates_;
  BoxRule rule_;
  int64_t piece_;
};

// The halves of the doubtful boxes, each examined once however many examples came to it.
Partition examine_halves(const Integrand& integrand, const Partition& partition, const Tensor& doubtful) {
  std::vector<Tensor> boxes, wanted;
  for (int64_t axis = 0; axis < partition.boxes.size(2); ++axis) {
    const Tensor along = doubtful & (partition.axis == axis), parents = along.any(1);
    boxes.push_back(halves(partition.boxes.index({parents}), axis));
    wanted.push_back(along.index({parents}).repeat({2, 1}));
  }
  // A box's centre is an odd multiple of half its width, and so names it.
  const Tensor all = torch::cat(boxes), centres = all.select(1, 0) + all.select(1, 1) / 2;
  Tensor place = torch::zeros({all.size(0)}, all.options().dtype(torch::kLong));
  for (const Tensor& along_axis : centres.unbind(1))
    place = std::get<1>(
        torch::_unique(place * all.size(0) + std::get<1>(torch::_unique(along_axis, true, true)), true, true));
  const auto count = place.max().item<int64_t>() + 1;
  return integrand.examine(all.new_empty({count, 2, all.size(2)}).index_copy_(0, place, all),
                           doubtful.new_zeros({count, doubtful.size(1)}).index_add_(0, place, torch::cat(wanted)));
}

// Each example's boxes that hold mass, all resolved.
Partition settle(const Integrand& integrand, int64_t dimensions, torch::Device device) {
  const torch::NoGradGuard no_gradient;
  Partition partition = integrand.examine(first_boxes(dimensions).to(device), {});
  for (int64_t radius = kFirstRadius, halvings = 0;;) {
    const Tensor log_integral = partition.log_mass.logsumexp(0);
    if (!log_integral.isfinite().all().item<bool>()) throw Divergence("the integrand is not finite");
    if (const Tensor doubtful = partition.log_doubt > log_integral - kNegligible; doubtful.any().item<bool>()) {
      if (++halvings > kMostHalvings || doubtful.sum(0).max().item<int64_t>() > kMostBoxes) break;
      partition = partition.without(doubtful).with(examine_halves(integrand, partition, doubtful));
      continue;
    }
    const Tensor at_rim = partition.boxes.cumsum(1).abs().amax({1, 2}) == radius;
    Tensor spills = ((partition.log_mass >= log_integral - kNegligible) & at_rim.unsqueeze(1)).any(0);
    // An example that fits badly can gain more by going further, even across a valley, than the prior charges for it.
    if (radius < kLargestRadius) spills |= -log_integral > 2 * std::pow(std::sinh(radius / 2.0), 2);
    if (!spills.any().item<bool>()) return partition.without(partition.log_mass < log_integral - 1.5 * kNegligible);
    if (radius == kLargestRadius) break;
    const Tensor beyond = ring(radius, radius + 2, dimensions).to(device);
    partition = partition.with(integrand.examine(beyond, spills.expand({beyond.size(0), -1})));
    radius += 2;
    halvings = 0;
  }
  throw Divergence(
      "quadrature cannot resolve the posterior of an example, so there is no exact score; use --evaluator ais");
}

}  // namespace

Enumeration quadrature(const Gaussian& reference, const Nodes::Function& log_density, int64_t piece,
                       const std::vector<Tensor>& parameters, const FisherCoordinates& coordinates) {
  const Integrand integrand(reference, log_density, coordinates, piece);
  const Partition partition = settle(integrand, reference.mean().size(1), reference.mean().device());
  const Integrand::Points points = integrand.points_of(partition.boxes);
  const auto log_weights =
      [each = (points.log_volume + integrand.rule().weights.select(1, 0).log()).flatten().to(points.z.dtype()),
       foreign = partition.log_mass == kLogZero, per_box = points.z.size(1)](int64_t begin, int64_t end) {
        const Tensor boxes = torch::arange(begin, end, foreign.device()).floor_divide(per_box);
        return torch::where(foreign.index_select(0, boxes), kLogZero, each.slice(0, begin, end).unsqueeze(1));
      };
  return {Nodes::points(points.z.flatten(0, 1), piece), log_density, parameters, log_weights};
}

}  // namespace lvzoo
