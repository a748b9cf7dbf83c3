// The forward algorithm in ATen, a step at a time. It reads back from the device once in a call, to learn which
// sentences broke the rule of scaling.h.
#include <lvzoo/core/device.h>
#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/core/kernels/structures/log_matrix.h>
#include <lvzoo/core/log_space.h>

namespace lvzoo::kernels::plain {
namespace {

// [K^L]: the sum of the chains' log-potentials [L, K].
Tensor joint_start(const Tensor& start) {
  Tensor joint = start[0];
  for (const Tensor& chain : start.slice(0, 1).unbind(0)) joint = (joint.unsqueeze(1) + chain).flatten();
  return joint;
}

// Each chain in turn moves from the slowest digit to the fastest as it steps, which in the end restores the order.
template <class Transition, class Apply>
Tensor step_each_chain(const Tensor& filtered, const std::vector<Transition>& transitions, int64_t states,
                       const Apply& apply) {
  if (transitions.size() == 1) return apply(filtered, transitions[0]);
  Tensor moved = filtered;
  for (const Transition& transition : transitions)
    moved = apply(moved.view({filtered.size(0), states, -1}).transpose(1, 2).reshape({-1, states}), transition);
  return moved.view(filtered.sizes());
}

// `scores` is [T, B, K^L], and `padding` [T, B].
Tensor forward_in_logs(const Tensor& start, const Tensor& transition, const Tensor& scores, const Tensor& padding) {
  std::vector<LogMatrix> transitions;
  for (const Tensor& chain : transition.unbind(0)) transitions.emplace_back(chain);
  const std::vector<Tensor> steps = scores.unbind(0);
  Tensor forward = joint_start(start) + steps.front();
  for (int64_t t = 1; t < std::ssize(steps); ++t) {
    const Tensor moved = step_each_chain(forward, transitions, start.size(1),
                                         [](const Tensor& from, const LogMatrix& moves) { return moves.after(from); });
    forward = forward.where(padding[t].unsqueeze(1), moved + steps[t]);
  }
  return plain::log_sum_exp(forward, 1, 0);
}

}  // namespace

Tensor chain_log_partition(const Tensor& start, const Tensor& transition, const Tensor& emission, const Tensor& rows,
                           const Tensor& lengths) {
  if (rows.numel() == 0) return torch::zeros({rows.size(0)}, emission.options());
  const int64_t steps = std::max<int64_t>(lengths.max().item<int64_t>(), 1);
  const Tensor padding = sent_beside(rows, torch::arange(steps, lengths.options()).unsqueeze(1) >= lengths);
  const Tensor used = rows.narrow(1, 0, steps).t().masked_fill(padding, 0);
  const Tensor scores =
      emission.index_select(0, used.flatten()).view({steps, rows.size(0), -1}).masked_fill(padding.unsqueeze(2), 0);

  const Tensor start_shift = finite_max(start, 1);
  const Tensor transition_shift = finite_max(transition.flatten(1), 1).unsqueeze(2);
  const Tensor emission_shift = finite_max(scores, 2);
  const std::vector<Tensor> transitions = (transition - transition_shift).exp().unbind(0);

  const double least = least_trusted(emission);
  Tensor filtered;
  std::vector<Tensor> totals, rarest;
  for (const Tensor& likelihood : (scores - emission_shift).exp().unbind(0)) {
    const Tensor predicted =
        totals.empty() ? joint_start(start - start_shift).exp()
                       : step_each_chain(filtered, transitions, start.size(1),
                                         [](const Tensor& from, const Tensor& moves) { return from.mm(moves); });
    if (!totals.empty()) rarest.push_back(predicted.detach().amin(1));
    const Tensor joint = predicted * likelihood;
    totals.push_back(joint.sum(1, /*keepdim=*/true));
    filtered = joint / totals.back().clamp_min(least);
  }

  const Tensor scales = torch::stack(totals).squeeze(2).to(torch::kDouble);
  Tensor shifts = emission_shift.squeeze(2).to(torch::kDouble);
  shifts = torch::cat({shifts.slice(0, 0, 1) + start_shift.sum(torch::kDouble),
                       shifts.slice(0, 1) + transition_shift.sum(torch::kDouble)});
  Tensor total = (scales.clamp_min(least).log() + shifts).masked_fill(padding, 0).sum(0).to(emission.scalar_type());
  // With one position no transition is taken, yet callers may still ask for its counts.
  if (steps == 1) total = total + transition.narrow(0, 0, 0).sum();

  // A prediction is held to the rule in the units of the step before it, since that is where its terms were lost.
  Tensor untrusted = scales < least;
  if (steps > 1) untrusted.slice(0, 1) |= torch::stack(rarest) * scales.detach().slice(0, 0, -1) < least;
  const Tensor again = (untrusted & ~padding).any(0).nonzero().squeeze(1);
  if (again.numel() == 0) return total;
  const Tensor redone =
      emission.scalar_type() == torch::kDouble
          ? forward_in_logs(start, transition, scores.index_select(1, again), padding.index_select(1, again))
          : plain::chain_log_partition(start.to(torch::kDouble), transition.to(torch::kDouble),
                                       emission.to(torch::kDouble), rows.index_select(0, again),
                                       lengths.index_select(0, again.cpu()));
  return total.index_copy(0, again, redone.to(total.scalar_type()));
}

}  // namespace lvzoo::kernels::plain
