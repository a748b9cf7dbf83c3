#include <lvzoo/models/batch.h>

namespace lvzoo {

DataShape DataShape::bits(int64_t width) { return {Modality::Bits, width, std::nullopt, torch::full({width}, 0.5)}; }

DataShape DataShape::text(int64_t words, std::optional<int64_t> end) {
  return {Modality::Text, words, end, torch::full({words}, 1.0 / static_cast<double>(words))};
}

DataShape DataShape::of(Modality modality, int64_t size, std::optional<int64_t> end) {
  switch (modality) {
    case Modality::Bits:
      return bits(size);
    case Modality::Text:
      return text(size, end);
  }
  throw std::logic_error("unknown modality");
}

Batch Batch::bits(Tensor x) { return {.x = std::move(x)}; }

Batch Batch::text(const Tensor& tokens, const Tensor& lengths) {
  const auto longest = lengths.max().item<int64_t>();
  const Tensor mask = (torch::arange(longest) < lengths.unsqueeze(1)).to(tokens.device(), /*non_blocking=*/true);
  return {.x = tokens.narrow(1, 0, longest) * mask, .lengths = lengths, .mask = mask};
}

Batch Batch::text_until(const Tensor& tokens, std::optional<int64_t> end) {
  const Tensor before_end = (tokens == end.value_or(-1)).cumsum(1) == 0;
  return text(tokens, (before_end.sum(1) + 1).clamp_max(tokens.size(1)).cpu());
}

Batch Batch::select(const Tensor& examples) const {
  const Tensor chosen = x.index_select(0, examples.to(x.device()));
  Batch part = is_text() ? text(chosen, lengths.index_select(0, examples)) : bits(chosen);
  if (rows.defined()) part.rows = rows.index_select(0, examples);
  if (first_tokens.defined()) part.first_tokens = first_tokens.index_select(0, examples);
  part.dropout = dropout;
  return part;
}

}  // namespace lvzoo
