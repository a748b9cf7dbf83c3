// The mean-field kernels, and after them their twins. Threads share out the children, but in a sweep the examples.
#include <lvzoo/core/kernels/adapter.h>
#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/core/kernels/structures/belief_net.h>

namespace lvzoo::kernels {
namespace {

constexpr int64_t pairs_for_a_thread = 1 << 14;

// The tensors behind a simd::Activations.
class LayerArrays {
 public:
  LayerArrays(const Tensor& outgoing, const Tensor& rising, const Tensor& logits, const TiltedSum& sum)
      : on_(logits.sigmoid().contiguous()),
        off_(logits.neg().sigmoid_().contiguous()),
        arrays_{logits.size(0), logits.size(1), sum.xi.size(1), floats(outgoing),      floats(rising),
                floats(on_),    floats(off_),   floats(sum.xi), floats(sum.log_total), floats(sum.shares)} {
    TORCH_CHECK(outgoing.sizes() == torch::IntArrayRef({arrays_.parents, simd::outgoing_stride(arrays_.children)}) &&
                    sum.xi.size(0) == arrays_.rows && sum.xi.is_contiguous(),
                "the weights do not fit parents ", logits.sizes(), " and children ", sum.xi.sizes());
  }

  const simd::Activations& arrays() const { return arrays_; }
  int64_t parts() const { return parts_for(arrays_.rows * arrays_.parents * arrays_.children, pairs_for_a_thread); }
  void for_children(c10::function_ref<void(int64_t, int64_t)> task) const {
    run_ranges(arrays_.children, parts(), simd::row_alignment, task);
  }

 private:
  Tensor on_, off_;
  simd::Activations arrays_;
};

variable_list moment_gradients(const Backward& pass) {
  const Tensor &weight = pass.saved[0], &outgoing = pass.saved[3];
  const LayerArrays layer(outgoing, pass.saved[4], pass.saved[1], {pass.saved[2]});
  const Tensor by_parent = zero_floats(outgoing.sizes());
  layer.for_children([&, upstream = floats(pass.upstream), out = floats(by_parent)](int64_t begin, int64_t end) {
    simd::tilted_moments_gradient(layer.arrays(), begin, end, upstream, out);
  });
  return {transposed(by_parent).narrow(0, 0, weight.size(0))};
}

Tensor both_tilts(const Tensor& xi) { return torch::stack({-xi, 1 - xi}); }

// log E exp(tilted * s), for one parent s.
Tensor log_factor(const Tensor& tilted, const Tensor& logit) {
  return torch::softplus(logit + tilted) - torch::softplus(logit);
}

// How one group's terms depend on the means of its parents, which change one by one.
class PlainChildren {
 public:
  PlainChildren(const ChildUnits& group, int64_t units)
      : sum_(group.sum),
        weight_(group.connections.weight.narrow(1, group.first_parent, units)),
        linear_((group.values - sum_.xi).mm(weight_)),
        tilts_(both_tilts(sum_.xi)),
        log_moments_(sum_.shares.log() + sum_.log_total) {}

  Tensor outgoing(int64_t parent) const { return weight_.select(1, parent); }

  // The derivative of those terms in the mean of one parent, whose logit is [B, 1].
  Tensor slope(int64_t parent, const Tensor& logit) {
    tilted_ = tilts_ * outgoing(parent);
    before_ = log_factor(tilted_, logit);
    const Tensor change =
        (log_moments_.softmax(0) * ((tilted_ - before_).exp() - (-before_).exp())).sum(torch::IntArrayRef{0, 2});
    return (linear_.select(1, parent) - change).unsqueeze(1);
  }
  // Records the new logit of the parent whose slope was last taken.
  void moved_to(const Tensor& logit) { log_moments_ += log_factor(tilted_, logit) - before_; }
  void close() const {
    sum_.log_total.copy_(log_moments_.logsumexp(0));
    sum_.shares.copy_(log_moments_.softmax(0));
  }

 private:
  TiltedSum sum_;
  Tensor weight_, linear_, tilts_, log_moments_, tilted_, before_;
};

}  // namespace

TiltedSum TiltedSum::of(const Tensor& bias, const Tensor& xi, const Tensor& moments) {
  const Tensor log_moments = both_tilts(xi) * bias + moments;
  return {xi.contiguous(), log_moments.logsumexp(0).contiguous(), log_moments.softmax(0).contiguous()};
}

Tensor tilted_moments(const Connections& connections, const Tensor& logits, const Tensor& xi) {
  if (!connections.rising.defined() || !fusable(logits, xi))
    return plain::tilted_moments(connections.weight, logits, xi);
  const variable_list kept{logits.detach(), xi.detach().contiguous(), connections.outgoing, connections.rising};
  const LayerArrays layer(connections.outgoing, connections.rising, kept[0], {kept[1]});
  Tensor moments = empty_floats({2, xi.size(0), xi.size(1)});
  layer.for_children([&, out = floats(moments)](int64_t begin, int64_t end) {
    simd::tilted_moments(layer.arrays(), begin, end, out);
  });
  if (!needs_gradient(connections.weight)) return moments;
  return with_derivative(moments, {.inputs = {connections.weight},
                                   .kept = kept,
                                   .backward = moment_gradients,
                                   .twin = [](const variable_list& saved) {
                                     return plain::tilted_moments(saved[0], saved[1], saved[2]);
                                   }});
}

void tighten(const Connections& connections, const Tensor& bias, const Tensor& logits, const TiltedSum& sum) {
  const torch::NoGradGuard no_gradient;
  if (!connections.rising.defined() || !fusable(logits, bias, sum.xi))
    return plain::tighten(connections.weight, bias, logits, sum);
  const LayerArrays layer(connections.outgoing, connections.rising, logits, sum);
  const Tensor biases = bias.expand_as(sum.xi).contiguous();
  layer.for_children(
      [&, own = floats(biases)](int64_t begin, int64_t end) { simd::tighten(layer.arrays(), begin, end, own); });
}

void mean_field_sweep(const Tensor& logits, const Tensor& activation, std::span<const ChildUnits> groups,
                      double surest) {
  const torch::NoGradGuard no_gradient;
  TORCH_CHECK(logits.is_contiguous() && (groups.size() == 1 || groups.size() == 2),
              "a sweep takes contiguous logits and one or two groups of children");
  const auto fits = [](const ChildUnits& group) { return group.connections.rising.defined() && fusable(group.values); };
  if (!fusable(logits, activation) || !std::ranges::all_of(groups, fits))
    return plain::mean_field_sweep(logits, activation, groups, surest);
  std::vector<LayerArrays> layers;
  std::vector<simd::Activations> arrays;
  const Tensor field = activation.expand_as(logits).clone(c10::MemoryFormat::Contiguous);
  const int64_t units = logits.size(1);
  for (const ChildUnits& group : groups) {
    const auto own_rows = [&](const Tensor& table) { return table.narrow(0, group.first_parent, units); };
    layers.emplace_back(own_rows(group.connections.outgoing), own_rows(group.connections.rising), logits, group.sum);
    arrays.push_back(layers.back().arrays());
    const Tensor residuals = group.values - group.sum.xi;
    const Tensor weight = group.connections.weight.narrow(1, group.first_parent, units);
    multiply_in_parallel({logits.size(0), units, weight.size(0), matrix_of(residuals), matrix_of(weight), floats(field),
                          units, floats(field), units});
  }
  const simd::MeanFieldSweep sweep{arrays, floats(logits), floats(field), static_cast<float>(surest)};
  run_ranges(logits.size(0), layers.front().parts(), 1,
             [&](int64_t begin, int64_t end) { simd::mean_field_sweep(sweep, begin, end); });
}

Tensor plain::tilted_moments(const Tensor& weight, const Tensor& logits, const Tensor& xi) {
  return log_factor(both_tilts(xi.detach()).unsqueeze(3) * weight, logits.detach().unsqueeze(1)).sum(3);
}

void plain::tighten(const Tensor& weight, const Tensor& bias, const Tensor& logits, const TiltedSum& sum) {
  const torch::NoGradGuard no_gradient;
  const Tensor on = logits.sigmoid();
  const Tensor mean = bias + on.mm(weight.t()), variance = (on * (1 - on)).mm(weight.square().t());
  const Tensor target = (mean + (0.5 - sum.xi) * variance).sigmoid();
  const Tensor xi = sum.xi + (target - sum.xi) / (1 + variance * target * (1 - target));
  const TiltedSum proposal = TiltedSum::of(bias, xi, plain::tilted_moments(weight, logits, xi));
  const Tensor helps = ((xi - sum.xi) * mean + proposal.log_total < sum.log_total) | (sum.shares.amin(0) == 0);
  for (const auto field : {&TiltedSum::xi, &TiltedSum::log_total, &TiltedSum::shares})
    (sum.*field).copy_((proposal.*field).where(helps, sum.*field));
}

void plain::mean_field_sweep(const Tensor& logits, const Tensor& activation, std::span<const ChildUnits> groups,
                             double surest) {
  const torch::NoGradGuard no_gradient;
  std::vector<PlainChildren> children;
  for (const ChildUnits& group : groups) children.emplace_back(group, logits.size(1));
  const Tensor field = activation.expand_as(logits).clone();
  for (int64_t unit = 0; unit < logits.size(1); ++unit) {
    const Tensor logit = logits.narrow(1, unit, 1);
    Tensor slope = field.narrow(1, unit, 1);
    for (PlainChildren& group : children) slope = slope + group.slope(unit, logit);
    slope = slope.clamp(-surest, surest);
    for (PlainChildren& group : children) group.moved_to(slope);
    if (children.size() > 1) field.addcmul_(slope.sigmoid() - logit.sigmoid(), children[1].outgoing(unit));
    logit.copy_(slope);
  }
  for (const PlainChildren& group : children) group.close();
}

}  // namespace lvzoo::kernels
