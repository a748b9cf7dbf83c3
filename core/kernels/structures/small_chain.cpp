// The log-partition of one chain with few states, fused, from probabilities in float64.
#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/core/kernels/structures/chain.h>

namespace lvzoo::kernels {
namespace {

// Potentials as exp(potential - shift), of which the largest is 1.
struct ShiftedWeights {
  explicit ShiftedWeights(const Tensor& potentials) {
    const Tensor logs = potentials.contiguous();
    weights.assign(doubles(logs), doubles(logs) + logs.numel());
    shift = std::ranges::max(weights);
    for (double& weight : weights) weight = std::exp(weight - shift);
  }
  bool are_trusted() const {
    return std::ranges::all_of(weights, [](double weight) { return weight >= simd::least_small_weight; });
  }

  std::vector<double> weights;
  double shift;
};

struct SmallChainTables {
  // `saved` holds the arguments of small_chain, the normalized emission, and what the forward pass writes.
  std::vector<simd::SmallChain> by_share(const variable_list& saved) const {
    const int64_t states = saved[2].size(1);
    std::vector<simd::SmallChain> chains;
    chains.reserve(shares.size());
    for (const ChainShare& share : shares) {
      chains.push_back({.sentences = sentences_of(saved[3], saved[4], saved[2].size(0)),
                        .order = share.sentences,
                        .states = states,
                        .start = start.weights.data(),
                        .transition = transition.weights.data(),
                        .likelihoods = doubles(saved[5]),
                        .log_sums = doubles(saved[6]),
                        .filtered = doubles(saved[7]) + share.first_token * states,
                        .scales = doubles(saved[8]) + share.first_token});
    }
    return chains;
  }

  // Each thread has counts of its own, and they are added in order.
  variable_list counts(const Backward& pass) const {
    const std::vector<simd::SmallChain> chains = by_share(pass.saved);
    std::vector<variable_list> parts(chains.size());
    std::vector<simd::SmallChainCounts> places;
    for (variable_list& part : parts) {
      for (size_t i = 0; i < 3; ++i) part.push_back(torch::zeros(pass.saved[i].sizes(), torch::kDouble));
      places.push_back({doubles(part[0]), doubles(part[1]), doubles(part[2])});
    }
    run_parts(std::ssize(chains), [&, upstream = doubles(pass.upstream)](int64_t part) {
      simd::small_chain_backward(chains[part], upstream, places[part]);
    });
    for (const variable_list& part : std::span(parts).subspan(1)) {
      for (size_t i = 0; i < part.size(); ++i) parts.front()[i] += part[i];
    }
    return parts.front();
  }

  ShiftedWeights start, transition;
  std::vector<ChainShare> shares;
};

bool names_only_finite_rows(const simd::Sentences& sentences, int64_t count, const double* log_sums) {
  for (int64_t sentence = 0; sentence < count; ++sentence) {
    for (const int64_t row : std::span(sentences.indices + sentence * sentences.stride, sentences.lengths[sentence])) {
      if (row < 0 || row >= sentences.table_rows || !std::isfinite(log_sums[row])) return false;
    }
  }
  return true;
}

}  // namespace

Tensor small_chain(const Tensor& start, const Tensor& transition, const Tensor& emission, const Tensor& rows,
                   const Tensor& lengths) {
  const int64_t states = start.size(1), count = rows.size(0);
  if (states > simd::most_small_states || emission.numel() == 0) return {};
  SmallChainTables tables{ShiftedWeights(start), ShiftedWeights(transition)};
  if (!tables.start.are_trusted() || !tables.transition.are_trusted()) return {};

  variable_list saved{start, transition, emission.contiguous(), rows.contiguous(), lengths.contiguous()};
  const simd::Sentences sentences = sentences_of(saved[3], saved[4], emission.size(0));
  const auto [likelihoods, log_sums] = normalized_rows(saved[2]);
  if (!names_only_finite_rows(sentences, count, doubles(log_sums))) return {};
  tables.shares = deal_sentences(sentences, count, states);
  const int64_t tokens = tables.shares.back().first_token + tables.shares.back().tokens;
  saved.insert(saved.end(), {likelihoods, log_sums, torch::empty({tokens, states}, torch::kDouble),
                             torch::empty({tokens}, torch::kDouble)});

  Tensor result = torch::zeros({count}, torch::kDouble);
  double* totals = doubles(result);
  const std::vector<simd::SmallChain> chains = tables.by_share(saved);
  run_parts(std::ssize(chains), [&](int64_t part) { simd::small_chain_forward(chains[part], totals); });
  for (int64_t i = 0; i < count; ++i) {
    if (const int64_t length = sentences.lengths[i]; length > 0)
      totals[i] += tables.start.shift + static_cast<double>(length - 1) * tables.transition.shift;
  }
  if (!needs_gradient(start, transition, emission)) return result;
  return with_derivative(
      result, {.inputs = {saved.begin(), saved.begin() + 3},
               .kept = {saved.begin() + 3, saved.end()},
               .backward = [tables = std::move(tables)](const Backward& pass) { return tables.counts(pass); },
               .twin =
                   [](const variable_list& all) {
                     return plain::chain_log_partition(all[0], all[1], all[2], all[3], all[4]);
                   }});
}

}  // namespace lvzoo::kernels
