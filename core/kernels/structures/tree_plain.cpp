// The inside algorithm in ATen, a width at a time, as matrix products: on rescaled probabilities, and on logarithms.
#include <lvzoo/core/device.h>
#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/core/kernels/structures/log_matrix.h>
#include <lvzoo/core/kernels/structures/tree.h>
#include <lvzoo/core/log_space.h>

namespace lvzoo::kernels::plain {
namespace {

// Inside probabilities of all spans of one width: value [B, spans, symbols] * exp(log_scale [B, spans, 1]).
struct Cells {
  Tensor value;
  Tensor log_scale;
};

Cells rescaled(const Tensor& value, const Tensor& log_scale) {
  const Tensor largest = value.detach().amax(2, /*keepdim=*/true).clamp_min(least_trusted(value));
  return {value / largest, log_scale + largest.to(torch::kDouble).log()};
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

// From the log inside scores [B, spans, symbols] of each width.
Tensor as_chart(const std::vector<Tensor>& by_width, torch::Dtype type) {
  const Tensor& words = by_width.front();
  Tensor chart =
      torch::full({words.size(0), words.size(1), words.size(1), words.size(2)}, kLogZero, words.options().dtype(type));
  for (int64_t i = 0; i < std::ssize(by_width); ++i)
    chart.select(2, i).narrow(1, 0, by_width[i].size(1)).narrow(2, 0, by_width[i].size(2)).copy_(by_width[i].detach());
  return chart;
}

// Of a value [B] for each width, the one for each sentence's length.
Tensor at_length(const std::vector<Tensor>& by_width, const Tensor& lengths) {
  return torch::stack(by_width, 1).gather(1, sent_beside(by_width.front(), lengths - 1).unsqueeze(1)).squeeze(1);
}

Tensor phrases_of_width(const Tensor& phrases, int64_t width) { return phrases.diagonal(width - 1, 1, 2).mT(); }

}  // namespace

InsideScores scaled_inside(const TreeFactors& factors, bool with_chart) {
  const Tensor& words = factors.words;
  const int64_t length = words.size(1);
  std::vector<Cells> chart{{}, rescaled(words, factors.word_shifts.unsqueeze(2))};
  const Tensor word_before_phrase = factors.word_on_left.narrow(2, 0, factors.two_phrases.size(-1)).contiguous();
  const auto join = [](const Tensor& word, const Tensor& sibling) { return (word * sibling.unsqueeze(3)).sum(2); };

  const double least = least_trusted(words);
  const Tensor words_left = sent_beside(words, factors.lengths.unsqueeze(1) - torch::arange(length));
  Tensor untrusted = torch::zeros({words.size(0)}, words.options().dtype(torch::kBool));
  SpanChildren scales;
  SpanChildren wide;
  for (int64_t width = 2; width <= length; ++width) {
    const int64_t spans = length - width + 1;
    const Cells widest = chart[width - 1];
    scales.add(widest.log_scale.narrow(1, 0, spans), widest.log_scale.narrow(1, 1, spans));
    const Tensor log_weights = scales.left + scales.right;
    Tensor log_scale = finite_max(log_weights, 2);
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
      const Tensor own = phrases_of_width(factors.phrases, width);
      const Tensor highest = finite_max(own, 2);
      sum = sum * (own - highest).exp();
      log_scale = log_scale + highest;
    }
    untrusted |= ((sum.detach().amin(2) < least) & (words_left.narrow(1, 0, spans) >= width)).any(1);
    chart.push_back(rescaled(sum, log_scale + factors.rule_shift.unsqueeze(2)));
  }

  std::vector<Tensor> tops, top_scales, logs;
  for (const Cells& cells : std::span(chart).subspan(1)) {
    const Tensor top = cells.value.select(1, 0);
    tops.push_back((top * factors.root.narrow(1, 0, top.size(1))).sum(1));
    top_scales.push_back(cells.log_scale.select(1, 0).squeeze(1));
    if (with_chart) logs.push_back(cells.value.detach().log() + cells.log_scale);
  }
  const Tensor top = at_length(tops, factors.lengths);
  const Tensor total = top.clamp_min(least).log() + at_length(top_scales, factors.lengths) + factors.root_shift;
  return {total.masked_fill(untrusted | (top < least), kLogZero).to(words.dtype()),
          with_chart ? as_chart(logs, words.scalar_type()) : Tensor()};
}

InsideScores inside_in_logs(const TreePotentials& potentials, bool with_chart) {
  const Tensor words = potentials.leaves.to(torch::kDouble), rules = potentials.binary.to(torch::kDouble);
  const int64_t length = words.size(1), n = rules.size(-3);
  // From rules [..., word's symbol, other child, parent].
  const auto applied = [&](const Tensor& arranged) {
    return LogMatrix(arranged.flatten(-2)).after(words).unflatten(2, {-1, n});
  };
  const Tensor by_children = rules.movedim(-3, -1), phrase_on_left = by_children.narrow(-3, 0, n);
  const Tensor word_on_left = applied(by_children), word_on_right = applied(phrase_on_left.transpose(-3, -2));
  const Tensor word_before_phrase = word_on_left.narrow(2, 0, n).contiguous();
  const LogMatrix two_phrases(phrase_on_left.narrow(-2, 0, n).flatten(-3, -2));
  const auto join = [](const Tensor& word, const Tensor& sibling) {
    return plain::log_sum_exp(word + sibling.unsqueeze(3), 2, 0);
  };

  std::vector<Tensor> chart{words};
  SpanChildren wide;
  for (int64_t width = 2; width <= potentials.lengths.max().item<int64_t>(); ++width) {
    const int64_t spans = length - width + 1;
    const Tensor& first_word = width == 2 ? word_on_left : word_before_phrase;
    std::vector<Tensor> ways{join(first_word.narrow(1, 0, spans), chart.back().narrow(1, 1, spans))};
    if (width > 2) ways.push_back(join(word_on_right.narrow(1, width - 1, spans), chart.back().narrow(1, 0, spans)));
    if (width > 3) {
      const Tensor child = chart[width - 3].unsqueeze(2);
      wide.add(child.narrow(1, 0, spans), child.narrow(1, 2, spans));
      // As one child grows the other shrinks, so the splits are of one scale only once it is all on one side.
      const Tensor scale = finite_max(wide.right, 3);
      ways.push_back(two_phrases.after(LogMatrix(wide.right - scale).after((wide.left + scale).mT()).flatten(2)));
    }
    const Tensor sum = plain::log_sum_exp(torch::stack(ways), 0, 0);
    chart.push_back(potentials.phrases.defined() ? sum + phrases_of_width(potentials.phrases, width) : sum);
  }

  std::vector<Tensor> tops;
  tops.reserve(chart.size());
  for (const Tensor& cells : chart)
    tops.push_back(plain::log_sum_exp(cells.select(1, 0) + potentials.root.narrow(-1, 0, cells.size(2)), 1, 0));
  const torch::Dtype type = potentials.leaves.scalar_type();
  return {at_length(tops, potentials.lengths).to(type), with_chart ? as_chart(chart, type) : Tensor()};
}

}  // namespace lvzoo::kernels::plain
