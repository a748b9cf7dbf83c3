#include <lvzoo/core/log_space.h>
#include <lvzoo/models/structures/enumeration.h>

namespace lvzoo {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

struct Computation : torch::CustomClassHolder {
  std::function<Tensor()> run;
  std::vector<Tensor> parameters;
};

// Trades time for memory: the graph of a computation exists only during its own backward pass.
struct Recomputed : torch::autograd::Function<Recomputed> {
  static Tensor forward(AutogradContext* context, torch::TensorList /*parameters*/,
                        const c10::intrusive_ptr<Computation>& computation) {
    context->saved_data["computation"] = c10::IValue::make_capsule(computation);
    return computation->run();
  }

  static variable_list backward(AutogradContext* context, variable_list upstream) {
    const auto computation =
        c10::static_intrusive_pointer_cast<Computation>(context->saved_data["computation"].toCapsule());
    const torch::AutoGradMode with_graph(true);
    variable_list gradients = torch::autograd::grad({computation->run()}, computation->parameters, upstream,
                                                    /*retain_graph=*/false, false, /*allow_unused=*/true);
    gradients.emplace_back();
    return gradients;
  }
};

Tensor side_by_side(const Latents& z) { return as_units(z).squeeze(1); }

}  // namespace

Nodes Nodes::bits(const std::vector<int64_t>& layers, int64_t piece, const torch::TensorOptions& options) {
  const int64_t units = std::accumulate(layers.begin(), layers.end(), int64_t{0});
  return {int64_t{1} << units, piece, [=](int64_t begin, int64_t end) {
            const auto integers = options.dtype(torch::kInt);
            const Tensor places = torch::bitwise_left_shift(1, torch::arange(units, integers));
            const Tensor on = torch::arange(begin, end, integers).view({-1, 1, 1}).bitwise_and(places) != 0;
            return torch::split_with_sizes_copy(on.to(options.dtype()), layers, 2);
          }};
}

Nodes Nodes::categories(int64_t classes, const torch::TensorOptions& options) {
  return points(torch::eye(classes, options), classes);
}

Nodes Nodes::categories(int64_t variables, int64_t classes, int64_t piece, const torch::TensorOptions& options) {
  return {std::llround(std::pow(classes, variables)), piece, [=](int64_t begin, int64_t end) {
            const auto integers = options.dtype(torch::kLong);
            const Tensor places = torch::pow(classes, torch::arange(variables, integers));
            const Tensor digits = torch::arange(begin, end, integers).view({-1, 1, 1}).floor_divide(places) % classes;
            return Latents{indicators(digits, classes, options)};
          }};
}

Nodes Nodes::points(const Tensor& points, int64_t piece) {
  return {points.size(0), piece,
          [points](int64_t begin, int64_t end) { return Latents{points.slice(0, begin, end).unsqueeze(1)}; }};
}

std::vector<Tensor> Nodes::map(const Function& function, const std::vector<Tensor>& parameters) const {
  std::vector<Tensor> learned;
  std::ranges::copy_if(parameters, std::back_inserter(learned), [](const Tensor& p) { return p.requires_grad(); });
  const bool recompute = count > piece && torch::GradMode::is_enabled() && !learned.empty();
  std::vector<Tensor> results;
  for (int64_t begin = 0; begin < count; begin += piece) {
    const auto computation = c10::make_intrusive<Computation>();
    computation->run = [function, make = make, begin, end = std::min(count, begin + piece)] {
      return function(make(begin, end));
    };
    computation->parameters = learned;
    results.push_back(recompute ? Recomputed::apply(torch::TensorList(learned), computation) : computation->run());
  }
  return results;
}

Enumeration::Enumeration(Nodes nodes, Nodes::Function score, std::vector<Tensor> parameters, LogWeights log_weights)
    : nodes_(std::move(nodes)),
      score_(std::move(score)),
      parameters_(std::move(parameters)),
      log_weights_(std::move(log_weights)) {}

std::vector<Tensor> Enumeration::map_scores(
    const std::function<Tensor(const Latents&, const Tensor&)>& function) const {
  if (!log_weights_)
    return nodes_.map([function, score = score_](const Latents& z) { return function(z, score(z)); }, parameters_);
  // The weights travel as one more layer.
  const Nodes weighted{nodes_.count, nodes_.piece,
                       [make = nodes_.make, weights = log_weights_](int64_t begin, int64_t end) {
                         Latents z = make(begin, end);
                         z.push_back(weights(begin, end));
                         return z;
                       }};
  return weighted.map(
      [function, score = score_](const Latents& layers) {
        const Latents z(layers.begin(), layers.end() - 1);
        return function(z, score(z) + layers.back());
      },
      parameters_);
}

Tensor Enumeration::log_partition() const {
  const auto pieces = map_scores([](const Latents& /*z*/, const Tensor& scores) { return log_sum_exp(scores, 0); });
  return pieces.size() == 1 ? pieces.front() : log_sum_exp(torch::stack(pieces), 0);
}

std::vector<Tensor> Enumeration::potentials() const {
  return {torch::cat(map_scores([](const Latents& /*z*/, const Tensor& scores) { return scores; }))};
}

std::vector<Tensor> Enumeration::counts() const {
  const torch::NoGradGuard no_gradient;
  return {potentials().front().softmax(0)};
}

Tensor Enumeration::expectation(const std::function<Tensor(const Tensor&)>& statistic) const {
  const torch::NoGradGuard no_gradient;
  const Tensor log_z = log_partition();
  return total(map_scores([&](const Latents& z, const Tensor& scores) {
    const Tensor values = statistic(side_by_side(z));
    return (scores - log_z).exp().t().to(values.dtype()).mm(values);
  }));
}

Tensor Enumeration::marginals() const {
  return expectation([](const Tensor& z) { return z; });
}

std::optional<Moments> Enumeration::exact_moments() const {
  // A narrow posterior's variance is a small difference, which the rounding of the weights or of their sum would swamp.
  torch::Dtype type{};
  const Tensor sums = expectation([&](const Tensor& z) {
    type = z.scalar_type();
    const Tensor precise = z.to(torch::kDouble);
    return torch::constant_pad_nd(torch::cat({precise, precise.square()}, 1), {1, 0}, 1);
  });
  const auto powers = (sums.slice(1, 1) / sums.narrow(1, 0, 1)).chunk(2, 1);
  return Moments{powers[0].to(type), (powers[1] - powers[0].square()).clamp_min(1e-12).to(type)};
}

Tensor Enumeration::best() const {
  const torch::NoGradGuard no_gradient;
  const auto score_and_node = [&](const Latents& z, const Tensor& scores) {
    const auto [score, node] = scores.max(0);
    return torch::cat({score.unsqueeze(1), side_by_side(z).index_select(0, node)}, 1);
  };
  const Tensor winners = torch::stack(map_scores(score_and_node));
  const Tensor piece = winners.select(2, 0).argmax(0);
  return winners.index({piece, torch::arange(piece.size(0), piece.options())}).slice(1, 1);
}

}  // namespace lvzoo
