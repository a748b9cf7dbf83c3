// The inside algorithm, fused. Each thread takes a fixed share of the sentences, and their counts are added in order.
#include <lvzoo/core/kernels/adapter.h>
#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/core/kernels/structures/tree.h>
#include <lvzoo/core/log_space.h>

#include <numbers>
#include <numeric>

namespace lvzoo::kernels {
namespace {

// The saved tensors are the fields of TreeFactors in their order, and then the cells and the exponents.
constexpr size_t differentiable_factors = 6;

TreeFactors factors_in(const variable_list& saved) {
  return {saved[0], saved[1], saved[2], saved[3], saved[4], saved[5], saved[6], saved[7], saved[8], saved[9]};
}

simd::TreeFactors arrays_in(const variable_list& tensors) {
  return {floats(tensors[0]), floats(tensors[1]), floats(tensors[2]),
          floats(tensors[3]), floats(tensors[4]), floats(tensors[5])};
}

simd::Forest forest_of(const variable_list& saved) {
  const TreeFactors factors = factors_in(saved);
  return {.sentences = factors.words.size(0),
          .positions = factors.words.size(1),
          .branching = factors.two_phrases.size(-1),
          .symbols = factors.words.size(2),
          .shared_rules = factors.two_phrases.dim() == 2,
          .lengths = factors.lengths.data_ptr<int64_t>(),
          .factors = arrays_in(saved),
          .cells = floats(saved[10]),
          .exponents = saved[11].data_ptr<double>()};
}

int64_t parts_of(const simd::Forest& forest) {
  const int64_t spans = forest.sentences * forest.positions * forest.positions / 2;
  return std::min(forest.sentences, parts_for(spans * std::max<int64_t>(forest.branching, 8), 1024));
}

variable_list outside_gradients(const Backward& pass) {
  const simd::Forest forest = forest_of(pass.saved);
  const int64_t parts = parts_of(forest), n = forest.branching;
  variable_list gradients(differentiable_factors);
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (pass.saved[i].defined()) gradients[i] = zero_floats(pass.saved[i].sizes());
  }
  Tensor& to_rules = gradients[4];
  if (forest.shared_rules) to_rules = zero_floats({parts, n * n, n});
  const simd::TreeFactors arrays = arrays_in(gradients);
  run_parts(parts, [&, upstream = floats(pass.upstream)](int64_t part) {
    simd::TreeFactors own = arrays;
    if (forest.shared_rules) own.two_phrases += part * n * n * n;
    simd::outside_pass(forest, part, parts, upstream, own);
  });
  if (forest.shared_rules) to_rules = to_rules.sum(0);
  return gradients;
}

Tensor chart_of(const simd::Forest& forest, const std::vector<double>& totals, const TreeFactors& factors) {
  const double *word_shifts = factors.word_shifts.data_ptr<double>(),
               *rule_shifts = factors.rule_shift.data_ptr<double>();
  const int64_t positions = forest.positions;
  Tensor chart = torch::full({forest.sentences, positions, positions, forest.symbols}, kLogZero, torch::kFloat);
  run_ranges(forest.sentences * positions, parts_of(forest), 1, [&, out = floats(chart)](int64_t begin, int64_t end) {
    for (int64_t word = begin; word < end; ++word) {
      if (!std::isfinite(totals[word / positions])) continue;
      double shift = 0;
      for (int64_t further = 0; word % positions + further < forest.lengths[word / positions]; ++further) {
        const int64_t span = word * positions + further;
        shift += word_shifts[word + further] + (further > 0 ? rule_shifts[word / positions] : 0);
        const double log_scale = shift + std::numbers::ln2 * forest.exponents[span];
        const auto cell = further == 0 ? std::span(forest.factors.words + word * forest.symbols, forest.symbols)
                                       : std::span(forest.cells + span * forest.branching, forest.branching);
        std::ranges::transform(cell, out + span * forest.symbols,
                               [=](float score) { return std::log(score) + log_scale; });
      }
    }
  });
  return chart;
}

InsideScores fused_inside(const TreeFactors& given, bool with_chart) {
  const int64_t sentences = given.words.size(0), positions = given.words.size(1), n = given.two_phrases.size(-1);
  variable_list saved{given.root,    given.words,   given.word_on_left, given.word_on_right, given.two_phrases,
                      given.phrases, given.lengths, given.word_shifts,  given.rule_shift,    given.root_shift};
  for (Tensor& tensor : saved) tensor = tensor.defined() ? tensor.contiguous() : tensor;
  const TreeFactors factors = factors_in(saved);
  saved.push_back(empty_floats({sentences, positions, positions, n}));
  saved.push_back(torch::empty({sentences, positions, positions}, torch::kDouble));
  const simd::Forest forest = forest_of(saved);

  std::vector<double> totals(sentences);
  const int64_t parts = parts_of(forest);
  run_parts(parts, [&](int64_t part) { simd::inside_pass(forest, part, parts, totals.data()); });
  InsideScores scores{empty_floats({sentences}), with_chart ? chart_of(forest, totals, factors) : Tensor()};
  for (int64_t b = 0; b < sentences; ++b) {
    const double* own = factors.word_shifts.data_ptr<double>() + b * positions;
    const double of_rules = (forest.lengths[b] - 1) * factors.rule_shift.data_ptr<double>()[b];
    floats(scores.log_partition)[b] = static_cast<float>(
        std::accumulate(own, own + forest.lengths[b], totals[b] + of_rules + factors.root_shift.data_ptr<double>()[b]));
  }
  if (!needs_gradient(given.root, given.words, given.two_phrases, given.phrases)) return scores;
  const auto first_kept = saved.begin() + differentiable_factors;
  with_derivative(scores.log_partition, {.inputs = {saved.begin(), first_kept},
                                         .kept = {first_kept, saved.end()},
                                         .backward = outside_gradients,
                                         .twin = [](const variable_list& all) {
                                           return plain::scaled_inside(factors_in(all), false).log_partition;
                                         }});
  return scores;
}

void check_shapes(const TreePotentials& potentials) {
  const int64_t sentences = potentials.leaves.size(0), positions = potentials.leaves.size(1);
  TORCH_CHECK(potentials.root.size(-1) == potentials.leaves.size(2) && potentials.lengths.sizes() == sentences &&
                  (!potentials.phrases.defined() ||
                   potentials.phrases.sizes() ==
                       torch::IntArrayRef({sentences, positions, positions, potentials.binary.size(-3)})),
              "inside: the shapes do not fit leaves of ", potentials.leaves.sizes());
  const auto lengths = potentials.lengths.accessor<int64_t, 1>();
  for (int64_t b = 0; b < sentences; ++b)
    TORCH_CHECK(lengths[b] >= 1 && lengths[b] <= positions, "a tree cannot have ", lengths[b], " of ", positions,
                " words");
}

TreePotentials of_sentences(const TreePotentials& all, const Tensor& sentences) {
  const auto own = [&](const Tensor& values) { return values.index_select(0, sentences); };
  return {all.root.dim() == 1 ? all.root : own(all.root), all.binary.dim() == 3 ? all.binary : own(all.binary),
          own(all.leaves), all.phrases.defined() ? own(all.phrases) : Tensor(),
          all.lengths.index_select(0, sentences.cpu())};
}

}  // namespace

TreeFactors factors_of(const TreePotentials& potentials) {
  const int64_t sentences = potentials.leaves.size(0), n = potentials.binary.size(-3);
  const Tensor word_shifts = finite_max(potentials.leaves, 2), root_shift = finite_max(potentials.root, -1);
  const Tensor rule_shift = finite_max(potentials.binary.flatten(-3), -1);
  const Tensor words = (potentials.leaves - word_shifts).exp();
  const Tensor rules = (potentials.binary - rule_shift.unsqueeze(-1).unsqueeze(-1)).exp_();
  // From rules [..., other child, parent, word's symbol].
  const auto applied = [&](const Tensor& arranged) {
    const Tensor weight = arranged.flatten(-3, -2);
    return (weight.dim() == 2 ? kernels::linear(words, weight, {}) : words.bmm(weight.mT())).unflatten(2, {-1, n});
  };
  const Tensor phrase_on_left = rules.narrow(-2, 0, n);
  return {.root = (potentials.root - root_shift).exp().expand({sentences, -1}),
          .words = words,
          .word_on_left = applied(rules.movedim(-1, -3)),
          .word_on_right = applied(phrase_on_left.transpose(-3, -2)),
          .two_phrases = phrase_on_left.narrow(-1, 0, n).flatten(-2).mT(),
          .phrases = potentials.phrases,
          .lengths = potentials.lengths,
          .word_shifts = word_shifts.squeeze(2).to(torch::kDouble),
          .rule_shift = rule_shift.to(torch::kDouble).expand({sentences, 1}),
          .root_shift = root_shift.flatten().to(torch::kDouble).expand({sentences})};
}

InsideScores inside(const TreePotentials& potentials, bool with_chart) {
  check_shapes(potentials);
  const TreeFactors factors = factors_of(potentials);
  const bool fused = fusable(factors.root, factors.words, factors.two_phrases) &&
                     (!factors.phrases.defined() || fusable(factors.phrases));
  InsideScores scores = fused ? fused_inside(factors, with_chart) : plain::scaled_inside(factors, with_chart);
  const Tensor again = scores.log_partition.isneginf().nonzero().squeeze(1);
  if (again.numel() == 0) return scores;
  if (again.numel() == potentials.leaves.size(0)) return plain::inside_in_logs(potentials, with_chart);
  const InsideScores redone = plain::inside_in_logs(of_sentences(potentials, again), with_chart);
  return {scores.log_partition.index_copy(0, again, redone.log_partition),
          with_chart ? scores.chart.index_copy_(0, again, redone.chart) : Tensor()};
}

}  // namespace lvzoo::kernels
