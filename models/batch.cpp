#include <lvzoo/models/batch.h>

namespace lvzoo {

DataShape DataShape::bits(int64_t width) { return {Modality::Bits, width, std::nullopt, torch::full({width}, 0.5)}; }

DataShape DataShape::text(int64_t words, std::optional<int64_t> end) {
  return {Modality::Text, words, end, torch::full({words}, 1.0 / static_cast<double>(words))};
}

DataShape DataShape::of(Modality modality, int64_t size, std::optional<int64_t> end) {
  switch (traits_of(modality).values) {
    case ValueKind::Bit:
      return {modality, size, std::nullopt, bits(size).frequency};
    case ValueKind::Token:
      return text(size, end);
    case ValueKind::Real:
    case ValueKind::Count:
      return {.modality = modality,
              .size = size,
              .mean = torch::ones({size}, torch::kDouble),
              .scale = torch::ones({size}, torch::kDouble)};
    case ValueKind::Class:
      return classes(modality, std::vector<int64_t>(size, 2));
  }
  throw std::logic_error("unknown kind of value");
}

DataShape DataShape::classes(Modality modality, const std::vector<int64_t>& levels) {
  const Tensor counts = torch::tensor(levels).unsqueeze(1);
  return {modality, std::ssize(levels), std::nullopt, (torch::arange(std::ranges::max(levels)) < counts) / counts};
}

Tensor DataShape::trivial_model() const {
  if (values() == ValueKind::Real) return torch::stack({mean, scale});
  return values() == ValueKind::Count ? mean : frequency;
}

Batch Batch::sequences(const Tensor& x, const Tensor& lengths) {
  const auto longest = lengths.max().item<int64_t>();
  const Tensor mask = (torch::arange(longest) < lengths.unsqueeze(1)).to(x.device(), /*non_blocking=*/true);
  return {.x = x.narrow(1, 0, longest) * (x.dim() > 2 ? mask.unsqueeze(2) : mask), .lengths = lengths, .mask = mask};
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
  return part;
}

Tensor Batch::clamped(const Tensor& scores, double ruled_out) const {
  if (!labels.defined()) return scores;
  const Tensor label = labels.unsqueeze(-1);
  return scores.masked_fill((label >= 0) & (label != torch::arange(scores.size(-1), labels.options())), ruled_out);
}

}  // namespace lvzoo
