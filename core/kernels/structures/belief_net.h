// A belief net's units one at a time: Gibbs sampling, and the mean-field bound of Saul, Jaakkola and Jordan 1996.
#pragma once

#include <torch/torch.h>

#include <span>

namespace lvzoo::kernels {

using torch::Tensor;

// The weights [n, m] from m parents into n children.
struct Connections {
  explicit Connections(const Tensor& weights);

  Tensor weight;
  // For the fused loops, and undefined where they do not apply: the weights by parent, and their exponentials.
  Tensor outgoing, rising;
};

// One Gibbs sweep, in order, over `bits` [..., H] whose log-density is
//   field . bits + power * bernoulli_log_prob(child_logits, children),
// where child_logits [..., D] are those of the present bits and move with them by weight [D, H]. A bit flips if its
// `uniform` [..., H] is below the chance of the flip. `field` and `children` broadcast. No gradient.
Tensor gibbs_sweep(const Tensor& bits, const Tensor& field, const Tensor& children, const Tensor& child_logits,
                   const Tensor& weight, double power, const Tensor& uniform);

// Below, a = bias + weight . s, where parent s_j is on with probability sigmoid(logits_j), independently. For any xi
//   E softplus(a) <= xi E[a] + log(E exp(-xi a) + E exp((1 - xi) a)).
// Logits are [B, m], and the bias and xi [B, n], with xi in [0, 1].

// log E exp(t (a - bias)) for t = -xi and t = 1 - xi, as [2, B, n]. Only the weights get a gradient.
Tensor tilted_moments(const Connections& connections, const Tensor& logits, const Tensor& xi);

// The bound's sum of two moments, kept up to date while xi and the parents change. All three are contiguous.
struct TiltedSum {
  // From the result of tilted_moments.
  static TiltedSum of(const Tensor& bias, const Tensor& xi, const Tensor& moments);

  Tensor xi;
  Tensor log_total;  // [B, n]
  Tensor shares;     // of the two moments, [2, B, n]
};

// Moves each xi in place, where that lowers the bound. The bound is convex in xi, and for a Gaussian activation its
// minimum solves xi = sigmoid(mean + (1/2 - xi) variance), so one Newton step on that equation proposes the move.
// A sum in which one moment has underflowed can no longer be trusted, so there the move is always taken.
void tighten(const Connections& connections, const Tensor& bias, const Tensor& logits, const TiltedSum& sum);

// Units with the values or means [B, n], among whose parents are those of a sweep.
struct ChildUnits {
  const Connections& connections;
  int64_t first_parent;
  Tensor values;
  TiltedSum sum;
};

// Sets each of the contiguous `logits` [B, units] in turn to the slope of the bound in its mean, up to `surest` in
// size. Apart from the entropy, the bound is convex in any one mean and so lies above that tangent, and the move cannot
// lower it. `activation` is the units' own E[a]. The first group is the layer below, and a second is the units
// themselves, by their lateral weights. The groups' sums change in place.
void mean_field_sweep(const Tensor& logits, const Tensor& activation, std::span<const ChildUnits> groups,
                      double surest);

namespace plain {
Tensor gibbs_sweep(const Tensor& bits, const Tensor& field, const Tensor& children, const Tensor& child_logits,
                   const Tensor& weight, double power, const Tensor& uniform);
Tensor tilted_moments(const Tensor& weight, const Tensor& logits, const Tensor& xi);
void tighten(const Tensor& weight, const Tensor& bias, const Tensor& logits, const TiltedSum& sum);
void mean_field_sweep(const Tensor& logits, const Tensor& activation, std::span<const ChildUnits> groups,
                      double surest);
}  // namespace plain

}  // namespace lvzoo::kernels
