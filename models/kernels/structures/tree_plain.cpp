// The inside algorithm in ATen, a width at a time, as matrix products on rescaled probabilities.
#include <lvzoo/models/distributions/log_space.h>
#include <lvzoo/models/kernels/structures/tree.h>
#include <lvzoo/models/support/device.h>

namespace lvzoo::kernels::plain {
namespace {

// Inside probabilities of all spans of one width: value [B, spans, symbols] * exp(log_scale [B, spans, 1]).
struct Cells {
  Tensor value;
  Tensor log_scale;
};

Cells rescaled(const Tensor& value, const Tensor& log_scale) {
  const Tensor largest = value.detach().amax(2, /*keepdim=*/true);
  return {value / largest.masked_fill(largest == 0, 1), log_scale + largest.to(torch::kDouble).log()};
}

// The children of every span, by split point along axis 2. Widening a span adds one child on each side.
struct SpanChildren {
  Tensor left;
  Tensor right;

  void add(const Tensor& new_left, const Tensor& new_right) {
    const int64_t spans = new_left.size(1);
    left = left.defined() ? torch::cat({left.narrow(1, 0, spans), new_left}, 2) : new_left;
    right = right.defined() ? torch::cat({new_right, right.narrow(1, 1, spans)}, 2) : new_right;
  }
};

Tensor as_chart(std::span<const Cells> by_width) {
  const Tensor& words = by_width.front().value;
  Tensor chart = torch::full({words.size(0), words.size(1), words.size(1), words.size(2)}, kLogZero, words.options());
  for (int64_t i = 0; i < std::ssize(by_width); ++i) {
    const Tensor value = by_width[i].value.detach();
    chart.select(2, i)
        .narrow(1, 0, value.size(1))
        .narrow(2, 0, value.size(2))
        .copy_(value.log() + by_width[i].log_scale);
  }
  return chart;
}

}  // namespace

InsideScores inside(const TreeFactors& factors, bool with_chart) {
  const Tensor& words = factors.words;
  const int64_t length = words.size(1);
  std::vector<Cells> chart{{}, rescaled(words, factors.word_shifts.unsqueeze(2))};
  const Tensor word_before_phrase = factors.word_on_left.narrow(2, 0, factors.two_phrases.size(-1)).contiguous();
  const auto join = [](const Tensor& word, const Tensor& sibling) { return (word * sibling.unsqueeze(3)).sum(2); };

  SpanChildren scales;
  SpanChildren wide;
  for (int64_t width = 2; width <= length; ++width) {
    const int64_t spans = length - width + 1;
    const Cells widest = chart[width - 1];
    scales.add(widest.log_scale.narrow(1, 0, spans), widest.log_scale.narrow(1, 1, spans));
    const Tensor log_weights = scales.left + scales.right;
    const Tensor log_scale = finite_max(log_weights, 2);
    const Tensor weights = (log_weights - log_scale).exp().to(words.dtype());

    const Tensor& first_word = width == 2 ? factors.word_on_left : word_before_phrase;
    Tensor sum = join(first_word.narrow(1, 0, spans), widest.value.narrow(1, 1, spans)) * weights.narrow(2, 0, 1);
    if (width > 2) {
      sum = sum + join(factors.word_on_right.narrow(1, width - 1, spans), widest.value.narrow(1, 0, spans)) *
                      weights.narrow(2, -1, 1);
    }
    if (width > 3) {
      const Tensor child = chart[width - 2].value.unsqueeze(2);
      wide.add(child.narrow(1, 0, spans), child.narrow(1, 2, spans));
      const Tensor left = wide.left * weights.narrow(2, 1, width - 3).unsqueeze(3);
      sum = sum + left.transpose(2, 3).matmul(wide.right).flatten(2).matmul(factors.two_phrases);
    }
    if (factors.phrases.defined()) {
      const Tensor own = factors.phrases.diagonal(width - 1, 1, 2).mT();
      const Tensor highest = finite_max(own, 2);
      chart.push_back(rescaled(sum * (own - highest).exp(), log_scale + highest));
    } else {
      chart.push_back(rescaled(sum, log_scale));
    }
  }

  std::vector<Tensor> tops;
  std::vector<Tensor> top_scales;
  for (const Cells& cells : std::span(chart).subspan(1)) {
    const Tensor top = cells.value.select(1, 0);
    tops.push_back((top * factors.root.narrow(1, 0, top.size(1))).sum(1));
    top_scales.push_back(cells.log_scale.select(1, 0));
  }
  const Tensor last = sent_beside(words, factors.lengths - 1).unsqueeze(1);
  const Tensor log_top = safe_log(torch::stack(tops, 1).gather(1, last));
  return {(log_top + torch::cat(top_scales, 1).gather(1, last)).squeeze(1).to(words.dtype()),
          with_chart ? as_chart(std::span(chart).subspan(1)) : Tensor()};
}

}  // namespace lvzoo::kernels::plain
