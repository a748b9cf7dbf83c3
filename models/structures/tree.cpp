#include <lvzoo/models/distributions/log_space.h>
#include <lvzoo/models/structures/tree.h>
#include <lvzoo/models/support/device.h>

namespace lvzoo {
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
struct Children {
  Tensor left;
  Tensor right;

  void add(const Tensor& new_left, const Tensor& new_right) {
    const int64_t spans = new_left.size(1);
    left = left.defined() ? torch::cat({left.narrow(1, 0, spans), new_left}, 2) : new_left;
    right = right.defined() ? torch::cat({new_right, right.narrow(1, 1, spans)}, 2) : new_right;
  }
};

// The best parse of one sentence (Cocke, Kasami and Younger).
class BestParse {
 public:
  BestParse(const Tensor& binary, const double* leaves, Tensor phrases, int64_t length)
      : rules_(binary.data_ptr<double>()),
        phrases_(std::move(phrases)),
        branching_(binary.size(0)),
        symbols_(binary.size(1)),
        length_(length),
        chart_(length * (length + 1) * symbols_, kLogZero) {
    for (int64_t t = 0; t < length; ++t) std::copy_n(leaves + t * symbols_, symbols_, cell(t, t + 1));
    for (int64_t width = 2; width <= length; ++width) {
      for (int64_t start = 0; start + width <= length; ++start) fill(start, start + width);
    }
  }

  void write_best(const double* root, int64_t* spans) {
    const double* top = cell(0, length_);
    int64_t best = 0;
    for (int64_t s = 1; s < symbols_; ++s) best = top[s] + root[s] > top[best] + root[best] ? s : best;
    if (top[best] + root[best] > kLogZero) write(0, length_, best, spans);
  }

 private:
  double* cell(int64_t start, int64_t end) { return &chart_[(start * (length_ + 1) + end) * symbols_]; }
  int64_t symbols_over(int64_t width) const { return width == 1 ? symbols_ : branching_; }

  template <typename Visit>
  void for_each_pair(int64_t start, int64_t end, Visit visit) {
    for (int64_t split = start + 1; split < end; ++split) {
      const double* left = cell(start, split);
      const double* right = cell(split, end);
      for (int64_t y = 0; y < symbols_over(split - start); ++y) {
        if (left[y] == kLogZero) continue;
        for (int64_t z = 0; z < symbols_over(end - split); ++z) visit(split, y * symbols_ + z, left[y] + right[z]);
      }
    }
  }

  void fill(int64_t start, int64_t end) {
    const int64_t count = symbols_ * symbols_;
    std::vector<double> pairs(count, kLogZero);
    for_each_pair(start, end, [&](int64_t, int64_t pair, double score) { pairs[pair] = std::max(pairs[pair], score); });
    double* parents = cell(start, end);
    for (int64_t pair = 0; pair < count; ++pair) {
      if (pairs[pair] == kLogZero) continue;
      for (int64_t a = 0; a < branching_; ++a)
        parents[a] = std::max(parents[a], pairs[pair] + rules_[a * count + pair]);
    }
    for (int64_t a = 0; a < branching_ && phrases_.defined(); ++a)
      parents[a] += phrases_.accessor<double, 3>()[start][end - 1][a];
  }

  void write(int64_t start, int64_t end, int64_t symbol, int64_t* spans) {
    std::ranges::copy(std::array{start, end, symbol}, spans);
    if (end - start == 1) return;
    double best = kLogZero;
    int64_t middle = start + 1;
    int64_t children = 0;
    for_each_pair(start, end, [&](int64_t split, int64_t pair, double score) {
      score += rules_[symbol * symbols_ * symbols_ + pair];
      if (score > best) std::tie(best, middle, children) = std::tuple(score, split, pair);
    });
    write(start, middle, children / symbols_, spans + 3);
    write(middle, end, children % symbols_, spans + 3 * 2 * (middle - start));
  }

  const double* rules_;
  Tensor phrases_;
  int64_t branching_;
  int64_t symbols_;
  int64_t length_;
  std::vector<double> chart_;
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

Tensor on_host(const Tensor& tensor) { return tensor.detach().to(torch::kCPU, torch::kDouble).contiguous(); }

}  // namespace

Tree::Tree(Tensor root, Tensor binary, Tensor leaves, Tensor lengths, Tensor phrases)
    : root_(std::move(root)),
      binary_(std::move(binary)),
      leaves_(std::move(leaves)),
      lengths_(std::move(lengths)),
      phrases_(std::move(phrases)) {}

double Tree::footprint(int64_t length, int64_t branching, int64_t symbols) {
  const auto words = static_cast<double>(length);
  return static_cast<double>(branching) * words *
         (2 * words * words + 6 * words * static_cast<double>(branching) + 16 * static_cast<double>(symbols));
}

std::vector<Tensor> Tree::potentials() const {
  if (!phrases_.defined()) return {root_, binary_, leaves_};
  return {root_, binary_, leaves_, phrases_};
}

Tree Tree::with(const std::vector<Tensor>& potentials) const {
  return {potentials[0], potentials[1], potentials[2], lengths_, potentials.size() > 3 ? potentials[3] : Tensor()};
}

Tree Tree::by_example() const {
  const int64_t examples = leaves_.size(0);
  return {root_.expand({examples, -1}), binary_.expand({examples, -1, -1, -1}), leaves_, lengths_, phrases_};
}

Tree::Inside Tree::inside(bool with_chart) const {
  const int64_t branching = binary_.size(-3);
  const bool shared = binary_.dim() == 3;
  const int64_t length = leaves_.size(1);
  const Tensor rules = binary_.exp();
  const Tensor shift = finite_max(leaves_, 2);
  std::vector<Cells> chart{{}, rescaled((leaves_ - shift).exp(), shift.to(torch::kDouble))};

  // Only words can carry a symbol that does not branch, so the rules meet each word once, outside the loop.
  const Tensor words = chart[1].value;
  const Tensor word_on_left = torch::einsum(shared ? "bty,ayz->btaz" : "bty,bayz->btaz", {words, rules});
  const Tensor word_before_phrase = word_on_left.narrow(3, 0, branching).contiguous();
  const Tensor word_after_phrase =
      torch::einsum(shared ? "btz,ayz->btay" : "btz,bayz->btay", {words, rules.narrow(-2, 0, branching)});
  const Tensor two_phrases = rules.narrow(-2, 0, branching).narrow(-1, 0, branching).flatten(-2).mT();
  const auto join = [](const Tensor& word, const Tensor& sibling) { return (word * sibling.unsqueeze(2)).sum(3); };

  Children scales;
  Children wide;
  for (int64_t width = 2; width <= length; ++width) {
    const int64_t spans = length - width + 1;
    const Cells widest = chart[width - 1];
    scales.add(widest.log_scale.narrow(1, 0, spans), widest.log_scale.narrow(1, 1, spans));
    const Tensor log_weights = scales.left + scales.right;
    const Tensor log_scale = finite_max(log_weights, 2);
    const Tensor weights = (log_weights - log_scale).exp().to(words.dtype());

    const Tensor& first_word = width == 2 ? word_on_left : word_before_phrase;
    Tensor sum = join(first_word.narrow(1, 0, spans), widest.value.narrow(1, 1, spans)) * weights.narrow(2, 0, 1);
    if (width > 2) {
      sum = sum + join(word_after_phrase.narrow(1, width - 1, spans), widest.value.narrow(1, 0, spans)) *
                      weights.narrow(2, -1, 1);
    }
    if (width > 3) {
      const Tensor child = chart[width - 2].value.unsqueeze(2);
      wide.add(child.narrow(1, 0, spans), child.narrow(1, 2, spans));
      const Tensor left = wide.left * weights.narrow(2, 1, width - 3).unsqueeze(3);
      sum = sum + left.transpose(2, 3).matmul(wide.right).flatten(2).matmul(two_phrases);
    }
    if (phrases_.defined()) {
      const Tensor own = phrases_.diagonal(width - 1, 1, 2).mT();
      const Tensor highest = finite_max(own, 2);
      chart.push_back(rescaled(sum * (own - highest).exp(), log_scale + highest));
    } else {
      chart.push_back(rescaled(sum, log_scale));
    }
  }

  const Tensor root = root_.exp();
  std::vector<Tensor> tops;
  std::vector<Tensor> top_scales;
  for (const Cells& cells : std::span(chart).subspan(1)) {
    const Tensor top = cells.value.select(1, 0);
    const Tensor weights = root.narrow(-1, 0, top.size(1));
    tops.push_back(root.dim() == 1 ? top.mv(weights) : (top * weights).sum(1));
    top_scales.push_back(cells.log_scale.select(1, 0));
  }
  const Tensor last = sent_beside(root, lengths_ - 1).unsqueeze(1);
  const Tensor log_top = safe_log(torch::stack(tops, 1).gather(1, last));
  return {(log_top + torch::cat(top_scales, 1).gather(1, last)).squeeze(1).to(root.dtype()),
          with_chart ? as_chart(std::span(chart).subspan(1)) : Tensor()};
}

std::vector<Tensor> Tree::counts() const {
  return expected_counts(potentials(), [&](const std::vector<Tensor>& rules) { return with(rules).log_partition(); });
}

Tensor Tree::marginals() const { return counts()[2]; }

Tensor Tree::best() const {
  const Tensor root = on_host(root_);
  const Tensor binary = on_host(binary_);
  const Tensor leaves = on_host(leaves_);
  const Tensor spans = torch::full({leaves.size(0), 2 * leaves.size(1) - 1, 3}, -1, torch::kLong);
  for (int64_t b = 0; b < leaves.size(0); ++b) {
    BestParse(binary.dim() == 3 ? binary : binary[b], leaves[b].data_ptr<double>(),
              phrases_.defined() ? on_host(phrases_[b]) : Tensor(), lengths_[b].item<int64_t>())
        .write_best((root.dim() == 1 ? root : root[b]).data_ptr<double>(), spans[b].data_ptr<int64_t>());
  }
  return spans.to(root_.device());
}

Tensor Tree::score_branches(const Tensor& spans) const {
  const Tensor width = spans.select(3, 1) - spans.select(3, 0);
  const Tensor symbol = spans.select(3, 2);
  const Tensor branches = width > 1;
  // A left child follows its parent, and the right child follows the 2 w - 1 spans of a left child of width w.
  const Tensor parent = torch::arange(spans.size(2), spans.options());
  const Tensor left = (parent + 1) * branches;
  const Tensor right = (parent + 2 * width.gather(2, left)) * branches;
  const Tensor sentence = torch::arange(leaves_.size(0), spans.options()).unsqueeze(1);
  const Tensor above = symbol * branches;
  Tensor rules = binary_.dim() == 3 ? binary_.index({above, symbol.gather(2, left), symbol.gather(2, right)})
                                    : binary_.index({sentence, above, symbol.gather(2, left), symbol.gather(2, right)});
  if (phrases_.defined())
    rules =
        rules + phrases_.index({sentence, spans.select(3, 0) * branches, (spans.select(3, 1) - 1) * branches, above});
  const Tensor top = symbol.select(2, 0);
  return (root_.dim() == 1 ? root_.index({top}) : root_.index({sentence.squeeze(1), top})) +
         rules.where(branches, 0).sum(2);
}

Tensor Tree::score_leaves(const Tensor& spans) const {
  const Tensor sentence = torch::arange(leaves_.size(0), spans.options()).unsqueeze(1);
  const Tensor scores = leaves_.index({sentence, spans.select(3, 0), spans.select(3, 2)});
  return scores.where(spans.select(3, 1) - spans.select(3, 0) == 1, 0).sum(2);
}

}  // namespace lvzoo
