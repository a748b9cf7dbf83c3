#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/core/machine/memory.h>
#include <lvzoo/inference/guides/flows.h>
#include <lvzoo/models/distributions/gaussian.h>

namespace lvzoo {
namespace {

struct Flowed {
  Tensor z;
  Tensor log_determinant;  // [S, B]
};

// One invertible step. `context` is [B, context size].
class FlowStep : public torch::nn::Module {
 public:
  virtual Flowed forward(const Tensor& z, const Tensor& context) const = 0;
  virtual Tensor inverse(const Tensor& moved, const Tensor& context) const = 0;
};
using FlowSteps = std::vector<std::shared_ptr<FlowStep>>;

class PlanarStep : public FlowStep {
 public:
  PlanarStep(int64_t dimensions, int64_t index) : dimensions_(dimensions), offset_(index * (2 * dimensions + 1)) {}

  Flowed forward(const Tensor& z, const Tensor& context) const override {
    const Plane plane = read(context);
    const Tensor bend = (dot(plane.w, z) + plane.b).tanh();
    return {z + plane.u * bend, (plane.slope * (1 - bend.square())).log1p().squeeze(2)};
  }

  // Solves a + (w . u) tanh(a) = w . moved + b for a = w . z + b, by bisection and then one Newton step, which
  // carries the derivative of the root.
  Tensor inverse(const Tensor& moved, const Tensor& context) const override {
    constexpr int kBisections = 30;
    const Plane plane = read(context);
    const Tensor goal = dot(plane.w, moved) + plane.b;
    const Tensor slope = plane.slope.detach();
    Tensor root = goal.detach();
    Tensor reach = slope.abs();
    for (int i = 0; i < kBisections; ++i) {
      reach = reach / 2;
      root = root - reach * (root + slope * root.tanh() - goal.detach()).sign();
    }
    root = root - (root + plane.slope * root.tanh() - goal) / (1 + slope * (1 - root.tanh().square()));
    return moved - plane.u * root.tanh();
  }

 private:
  struct Plane {
    Tensor u, w, b, slope;  // slope = w . u
  };

  static Tensor dot(const Tensor& a, const Tensor& b) { return (a * b).sum(-1, /*keepdim=*/true); }

  Plane read(const Tensor& context) const {
    const auto parts = context.narrow(1, offset_, 2 * dimensions_ + 1).split(dimensions_, 1);
    // The shift log(e - 1) leaves u alone when w . u is small, so that the flow starts near the identity.
    const Tensor raw = dot(parts[1], parts[0]);
    const Tensor u = parts[0] + (torch::softplus(raw + std::log(std::expm1(1.0))) - 1 - raw) * parts[1] /
                                    (dot(parts[1], parts[1]) + 1e-12);
    return {u, parts[1], parts[2], dot(parts[1], u)};
  }

  int64_t dimensions_;
  int64_t offset_;
};

class AutoregressiveStep : public FlowStep {
 public:
  static int64_t width(int64_t dimensions) { return std::max<int64_t>(32, 4 * dimensions); }

  AutoregressiveStep(int64_t dimensions, bool reversed)
      : hidden_(register_module("hidden", std::make_shared<Dense>(dimensions, width(dimensions)))),
        output_(register_module("output", std::make_shared<Dense>(width(dimensions), 2 * dimensions, 0.1))) {
    // A hidden unit of degree d reads the dimensions ranked below d, and feeds the rest (Germain et al. 2015).
    const Tensor rank = reversed ? torch::arange(dimensions).flip(0) : torch::arange(dimensions);
    const Tensor degree = torch::arange(width(dimensions)) % dimensions;
    hidden_mask_ = register_buffer("hidden_mask", (rank < degree.unsqueeze(1)).to(torch::kFloat));
    output_mask_ = register_buffer("output_mask", (rank.repeat({2}).unsqueeze(1) >= degree).to(torch::kFloat));
  }

  Flowed forward(const Tensor& z, const Tensor& context) const override {
    const auto [target, log_gate] = read(z, context);
    return {torch::lerp(target, z, log_gate.exp()), log_gate.sum(2)};
  }

  // Each pass makes one more dimension right.
  Tensor inverse(const Tensor& moved, const Tensor& context) const override {
    Tensor z = torch::zeros_like(moved);
    for (int64_t pass = 0; pass < moved.size(2); ++pass) {
      const auto [target, log_gate] = read(z, context);
      z = (target + (moved - target) * (-log_gate).exp()).clamp(-kFarthest, kFarthest);
    }
    return z;
  }

 private:
  std::pair<Tensor, Tensor> read(const Tensor& z, const Tensor& context) const {
    constexpr double kOpenGate = 2;
    const Tensor hidden = (kernels::linear(z, hidden_->weight * hidden_mask_, hidden_->bias) + context).tanh();
    const auto halves = kernels::linear(hidden, output_->weight * output_mask_, output_->bias).chunk(2, 2);
    return {halves[0], torch::log_sigmoid(halves[1] + kOpenGate)};
  }

  static constexpr double kFarthest = 1e8;  // dimensions not yet right must stay finite, or their masks give NaN
  std::shared_ptr<Dense> hidden_, output_;
  Tensor hidden_mask_, output_mask_;
};

class Flow : public Distribution {
 public:
  Flow(Gaussian base, Tensor context, FlowSteps steps)
      : base_(std::move(base)), context_(std::move(context)), steps_(std::move(steps)) {}

  Draw draw(int64_t samples, Sampler& sampler) const override {
    const Tensor start = base_.value(sampler.noise(sample_shape(samples, base_.mean()), base_.mean().options()));
    Draw draw{{start}, base_.log_prob({start})};
    for (const auto& step : steps_) {
      const Flowed moved = step->forward(draw.z.front(), context_);
      draw = {{moved.z}, {draw.log_prob.front() - moved.log_determinant}};
    }
    if (sampler.pathwise() || !draw.z.front().requires_grad()) return draw;
    const Latents fixed{draw.z.front().detach()};
    return {fixed, log_prob(fixed)};
  }

  Terms log_prob(const Latents& z) const override {
    Tensor position = z.front().expand({-1, context_.size(0), -1});
    Terms terms;
    for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
      position = (*step)->inverse(position, context_);
      terms.push_back((*step)->forward(position, context_).log_determinant);
    }
    return {base_.log_prob({position}).front() - total(terms)};
  }

 private:
  Gaussian base_;
  Tensor context_;
  FlowSteps steps_;
};

class Flows : public Family {
 public:
  Flows(int64_t dimensions, int64_t context, FlowSteps steps)
      : dimensions_(dimensions), context_(context), steps_(std::move(steps)) {
    for (size_t i = 0; i < steps_.size(); ++i) register_module("step" + std::to_string(i), steps_[i]);
  }

  std::shared_ptr<Distribution> distribution(const Batch& /*batch*/, const Tensor& encoded) const override {
    const auto parts = encoded.split_with_sizes({dimensions_, dimensions_, context_}, 1);
    return std::make_shared<Flow>(Gaussian(parts[0], parts[1]), parts[2], steps_);
  }
  int64_t inputs() const override { return 2 * dimensions_ + context_; }

 private:
  int64_t dimensions_;
  int64_t context_;
  FlowSteps steps_;
};

}  // namespace

std::shared_ptr<Family> planar_flow(int64_t dimensions, int64_t depth) {
  require_memory(1e4 * static_cast<double>(dimensions) * static_cast<double>(depth), "a flow this deep");
  FlowSteps steps;
  for (int64_t i = 0; i < depth; ++i) steps.push_back(std::make_shared<PlanarStep>(dimensions, i));
  return std::make_shared<Flows>(dimensions, depth * (2 * dimensions + 1), steps);
}

std::shared_ptr<Family> autoregressive_flow(int64_t dimensions, int64_t depth) {
  require_memory(40 * std::pow(AutoregressiveStep::width(dimensions), 2) * static_cast<double>(depth),
                 "a flow this deep");
  FlowSteps steps;
  for (int64_t i = 0; i < depth; ++i) steps.push_back(std::make_shared<AutoregressiveStep>(dimensions, i % 2 == 1));
  return std::make_shared<Flows>(dimensions, AutoregressiveStep::width(dimensions), steps);
}

}  // namespace lvzoo
