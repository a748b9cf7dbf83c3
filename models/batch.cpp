#include <lvzoo/models/batch.h>

namespace lvzoo {

Tensor typed_values(const Tensor& numbers, ValueKind kind, torch::Dtype of_model) {
  return numbers.to(kind == ValueKind::Bit ? of_model : kind == ValueKind::Class ? torch::kLong : torch::kDouble);
}

Batch Batch::sequences(const Tensor& x, const Tensor& lengths) {
  const auto longest = lengths.max().item<int64_t>();
  const Tensor mask = (torch::arange(longest) < lengths.unsqueeze(1)).to(x.device(), /*non_blocking=*/true);
  Tensor kept = mask;
  while (kept.dim() < x.dim()) kept = kept.unsqueeze(-1);
  return {.x = x.narrow(1, 0, longest) * kept, .lengths = lengths, .mask = mask};
}

Batch Batch::text_until(const Tensor& tokens, std::optional<int64_t> end) {
  const Tensor before_end = (tokens == end.value_or(-1)).cumsum(1) == 0;
  return text(tokens, (before_end.sum(1) + 1).clamp_max(tokens.size(1)).cpu());
}

Batch Batch::select(const Tensor& examples) const {
  const Tensor chosen = x.index_select(0, examples.to(x.device()));
  Batch part = is_sequence() ? sequences(chosen, lengths.index_select(0, examples)) : vectors(chosen);
  if (rows.defined()) part.rows = rows.index_select(0, examples);
  if (first_tokens.defined()) part.first_tokens = first_tokens.index_select(0, examples);
  const auto part_of = [&](const Tensor& all) {
    if (!all.defined()) return all;
    const Tensor some = all.index_select(0, examples.to(all.device()));
    return is_sequence() && some.dim() > 1 ? some.narrow(1, 0, part.positions()) : some;
  };
  part.dropout = dropout;
  part.observed = part_of(observed);
  part.end = end;
  part.labels = part_of(labels);
  part.inputs = part_of(inputs);
  return part;
}

Batch Batch::group(const DataShape& group, torch::Dtype of_model) const {
  const Tensor places = torch::tensor(group.places).to(x.device());
  Batch part = *this;
  part.x = typed_values(x.index_select(-1, places), group.values(), of_model);
  if (observed.defined()) part.observed = observed.index_select(-1, places);
  return part;
}

Tensor Batch::clamped(const Tensor& scores, double ruled_out) const {
  if (!labels.defined()) return scores;
  const Tensor label = labels.unsqueeze(-1);
  return scores.masked_fill((label >= 0) & (label != torch::arange(scores.size(-1), labels.options())), ruled_out);
}

}  // namespace lvzoo
