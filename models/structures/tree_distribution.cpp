#include <lvzoo/core/device.h>
#include <lvzoo/core/error.h>
#include <lvzoo/core/kernels/structures/log_matrix.h>
#include <lvzoo/core/log_space.h>
#include <lvzoo/models/structures/tree_distribution.h>

namespace lvzoo {
namespace {

// All the trees of a draw grow together, by one branch each at a time.
class GrowingTrees {
 public:
  GrowingTrees(const Tree& scores, Tensor chart, int64_t samples, Sampler& sampler)
      : chart_(std::move(chart)),
        rules_(scores.potentials()[1].detach().expand({chart_.size(0), -1, -1, -1})),
        sampler_(sampler),
        sentence_(torch::arange(chart_.size(0), chart_.device()).expand({samples, -1})),
        spare_(2 * chart_.size(1) - 1),
        spans_(torch::full({samples, chart_.size(0), spare_ + 1, 3}, -1, sentence_.options())),
        waiting_(torch::zeros({samples, chart_.size(0), spare_ + 1}, sentence_.options())) {
    const Tensor end = sent_beside(chart_, scores.lengths()).expand_as(sentence_);
    const Tensor start = torch::zeros_like(end);
    const Tensor logits = chart_.index({sentence_, start, end - 1}) + scores.potentials()[0].detach();
    put(start, start, end, choose(logits, end > 0));
  }

  void branch() {
    const int64_t symbols = chart_.size(3);
    const auto [waits, place] = waiting_.narrow(2, 0, spare_).max(2);
    const Tensor active = waits > 0;
    waiting_.scatter_(2, place.unsqueeze(2), 0);
    const auto parent = spans_.gather(2, as_index(place)).squeeze(2).unbind(2);
    const Tensor &start = parent[0], &end = parent[1];
    const Tensor rules = rules_.index({sentence_, parent[2].clamp_max(rules_.size(1) - 1)});

    const Tensor splits = start.unsqueeze(2) + torch::arange(1, chart_.size(1), start.options());
    const Tensor left = cells(start.unsqueeze(2), splits);
    const Tensor right = cells(splits, end.unsqueeze(2));
    const Tensor chosen = choose((left + kernels::LogMatrix(rules.mT()).after(right)).flatten(2), active);
    const Tensor offset = chosen.floor_divide(symbols);
    const Tensor left_symbol = chosen % symbols;
    const auto row = [&](const Tensor& table, const Tensor& index) {
      return table.gather(2, as_index(index, symbols)).squeeze(2);
    };
    const Tensor right_symbol = choose(row(rules, left_symbol) + row(right, offset), active);

    // A left child of width w takes up 2 w - 1 places.
    const Tensor split = start + offset + 1;
    put((place + 1).where(active, spare_), start, split, left_symbol);
    put((place + 2 * (offset + 1)).where(active, spare_), split, end, right_symbol);
  }

  Tensor spans() const { return spans_.narrow(2, 0, spare_); }

 private:
  static Tensor as_index(const Tensor& index, int64_t width = 3) {
    return index.unsqueeze(2).unsqueeze(3).expand({-1, -1, 1, width});
  }

  Tensor cells(const Tensor& start, const Tensor& end) const {
    const int64_t last = chart_.size(1) - 1;
    const Tensor found =
        chart_.index({sentence_.unsqueeze(2), start.clamp_max(last), (end - start - 1).clamp(0, last)});
    return found.masked_fill((end <= start).unsqueeze(3), kLogZero);
  }

  // A tree that is finished has one choice, so that it adds no chance to the draw.
  Tensor choose(const Tensor& logits, const Tensor& active) {
    const Tensor only_first = (torch::arange(logits.size(2), logits.device()) == 0).to(logits.dtype()).log();
    const Tensor value = sampler_.category(logits.where(active.unsqueeze(2), only_first), logits.sizes());
    if (value.requires_grad())
      throw InputError("a tree cannot be relaxed, so its sampler must give hard values with no gradient");
    return value.argmax(2);
  }

  void put(const Tensor& place, const Tensor& start, const Tensor& end, const Tensor& symbol) {
    spans_.scatter_(2, as_index(place), torch::stack({start, end, symbol}, 2).unsqueeze(2));
    waiting_.scatter_(2, place.unsqueeze(2), (end - start > 1).to(torch::kLong).unsqueeze(2));
  }

  Tensor chart_, rules_;
  Sampler& sampler_;
  Tensor sentence_;
  int64_t spare_;  // one more place, to which finished trees write
  Tensor spans_, waiting_;
};

Tensor expected_score(const Tensor& counts, const Tensor& scores) {
  return selected((counts * selectable(scores)).flatten(1).sum(1));
}

}  // namespace

TreeDistribution::TreeDistribution(const Tree& scores) : scores_(scores), inside_(scores.inside(/*with_chart=*/true)) {}

Draw TreeDistribution::draw(int64_t samples, Sampler& sampler) const {
  GrowingTrees trees(scores_, inside_.chart, samples, sampler);
  for (auto words = scores_.lengths().max().item<int64_t>(); words > 1; --words) trees.branch();
  const Latents z{trees.spans()};
  return {z, log_prob(z)};
}

Terms TreeDistribution::log_prob(const Latents& z) const {
  return {scores_.score_branches(z.front()) + scores_.score_leaves(z.front()) - inside_.log_partition};
}

NamedTensors TreeDistribution::parameter_tensors() const {
  constexpr std::array kNames{"root", "binary", "leaves", "phrases"};
  NamedTensors named;
  for (const Tensor& potential : scores_.potentials()) named.emplace(kNames.at(named.size()), potential);
  return named;
}

std::optional<Moments> TreeDistribution::exact_moments() const {
  const Tensor words = scores_.marginals().sum(1);
  return Moments::of_indicators(words / words.sum(1, /*keepdim=*/true));
}

// Each example's expected counts, which stay differentiable if gradients are on.
std::vector<Tensor> TreeDistribution::expected_rules() const {
  const bool differentiable = torch::GradMode::is_enabled();
  const torch::AutoGradMode with_graph(true);
  std::vector<Tensor> potentials = scores_.by_example().potentials();
  for (Tensor& potential : potentials)
    potential = differentiable && potential.requires_grad() ? potential.alias() : potential.detach().requires_grad_();
  auto counts = torch::autograd::grad({scores_.with(potentials).log_partition().sum()}, potentials, {}, differentiable,
                                      differentiable, /*allow_unused=*/true);
  for (size_t i = 0; i < counts.size(); ++i) {
    if (!counts[i].defined()) counts[i] = torch::zeros_like(potentials[i]);
  }
  return counts;
}

Tensor TreeDistribution::entropy(const std::vector<Tensor>& expected) const {
  const std::vector<Tensor> potentials = scores_.potentials();
  Tensor result = inside_.log_partition;
  for (size_t i = 0; i < expected.size(); ++i) result = result - expected_score(expected[i], potentials[i]);
  return result;
}

Tensor TreeDistribution::lower_bound(const Tree& joint, double kl_weight) const {
  const std::vector<Tensor> expected = expected_rules();
  const std::vector<Tensor> scores = joint.potentials();
  if (scores.size() > 3)
    throw ContractError("the exact ELBO over trees needs a model whose rules do not depend on the span");
  const Tensor prior = expected_score(expected[0], scores[0]) + expected_score(expected[1], scores[1]);
  return expected_score(expected[2], scores[2].narrow(1, 0, expected[2].size(1))) +
         kl_weight * (prior + entropy(expected));
}

}  // namespace lvzoo
