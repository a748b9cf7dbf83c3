#include <lvzoo/core/kernels/structures/tree.h>
#include <lvzoo/core/log_space.h>
#include <lvzoo/models/structures/tree.h>

namespace lvzoo {
namespace {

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
  const auto [log_partition, chart] = kernels::inside({root_, binary_, leaves_, phrases_, lengths_}, with_chart);
  return {log_partition, chart};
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

Tensor Tree::minimum_risk() const {
  // At this weight, the rules only break ties and rule out what is impossible.
  constexpr double kBracketWeight = 1e6;
  const Tensor phrases = phrases_.defined()
                             ? phrases_
                             : leaves_.new_zeros({leaves_.size(0), leaves_.size(1), leaves_.size(1), binary_.size(-3)});
  const Tensor brackets = on_host(with({root_, binary_, leaves_, phrases}).counts().back().sum(3, /*keepdim=*/true));
  return with({root_, binary_, leaves_, on_host(phrases) + kBracketWeight * brackets.nan_to_num()}).best();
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
