// The log-partition of one chain, fused, from scaled weights in float32. Each thread takes a fixed share of the
// sentences, and their counts are added in order.
#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/core/kernels/structures/chain.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <numeric>

namespace lvzoo::kernels {
namespace {

// Where the backward pass finds each tensor.
enum Saved {
  start_at,
  transition_at,
  emission_at,
  rows_at,
  lengths_at,
  weights_at,
  likelihoods_at,
  filtered_at,
  scales_at
};

struct Share : ChainShare {
  int64_t first_row = 0;  // of the likelihoods
  simd::ChainRows rows;
};

std::vector<Share> deal(const simd::Sentences& sentences, int64_t count, int64_t states) {
  std::vector<Share> shares;
  int64_t first_row = 0;
  for (ChainShare& share : deal_sentences(sentences, count, states)) {
    shares.push_back({std::move(share), first_row});
    first_row += std::min(shares.back().tokens, sentences.table_rows);
  }
  return shares;
}

simd::Chain narrowed(simd::Chain chain, const Share& share) {
  chain.order = share.sentences;
  chain.filtered += share.first_token * chain.padded_states;
  chain.scales += share.first_token;
  chain.likelihoods += share.first_row * chain.padded_states;
  return chain;
}

simd::Chain chain_of(const variable_list& saved, const Tensor& start, const Tensor& packed_transition) {
  const Tensor& emission = saved[emission_at];
  return {.sentences = sentences_of(saved[rows_at], saved[lengths_at], emission.size(0)),
          .states = emission.size(1),
          .padded_states = saved[weights_at].size(1),
          .start = floats(start),
          .transition = floats(packed_transition),
          .emission = floats(emission),
          .likelihoods = floats(saved[likelihoods_at]),
          .filtered = floats(saved[filtered_at]),
          .scales = floats(saved[scales_at])};
}

// Writes exp(potentials - shift) to the top left of `padded`, and returns the shift.
double exponentiate(const Tensor& potentials, const Tensor& padded) {
  const float shift = std::max(potentials.max().item<float>(), std::numeric_limits<float>::lowest());
  padded.narrow(0, 0, potentials.size(0)).narrow(1, 0, potentials.size(1)).copy_((potentials - shift).exp_());
  return shift;
}

variable_list expected_counts(const Backward& pass, const std::vector<Share>& shares) {
  const Tensor& weights = pass.saved[weights_at];
  const int64_t states = pass.saved[emission_at].size(1), padded = weights.size(1);
  const Tensor transposed = packed({floats(weights), 1, padded}, states, padded);
  const simd::Chain chain = chain_of(pass.saved, {}, transposed);
  const float* upstream = floats(pass.upstream);

  std::vector<simd::ChainCounts> counts(shares.size());
  run_parts(std::ssize(shares), [&](int64_t part) {
    counts[part] = simd::chain_backward(narrowed(chain, shares[part]), shares[part].rows, upstream);
  });

  const Tensor start = zero_floats({1, states}), pairs = zero_floats({1, states, padded});
  const Tensor emission = pass.needed[emission_at] ? zero_floats(pass.saved[emission_at].sizes()) : Tensor();
  for (const simd::ChainCounts& share : counts) {
    add_rows(share.start.data(), 1, states, nullptr, floats(start));
    add_rows(share.transition.data(), 1, states * padded, nullptr, floats(pairs));
  }
  float* table = floats(emission);
  run_ranges(emission.defined() ? emission.size(0) : 0, std::ssize(shares), 1, [&](int64_t begin, int64_t end) {
    for (size_t i = 0; i < shares.size(); ++i)
      simd::add_emission_counts(chain, shares[i].rows, counts[i], begin, end, table);
  });
  return {start, pairs.narrow(2, 0, states) * weights.narrow(0, 0, states).narrow(1, 0, states), emission};
}

Tensor in_float64(decltype(chain_in_logs)& log_partition, const variable_list& saved, const Tensor& rows,
                  const Tensor& lengths) {
  return log_partition(saved[start_at].to(torch::kDouble), saved[transition_at].to(torch::kDouble),
                       saved[emission_at].to(torch::kDouble), rows, lengths)
      .to(torch::kFloat);
}

// Appends to `saved` what the backward pass needs.
std::vector<double> log_partitions(variable_list& saved, std::vector<Share>& shares) {
  const torch::NoGradGuard no_grad;
  const int64_t states = saved[emission_at].size(1), tokens = shares.back().first_token + shares.back().tokens;
  const int64_t padded = simd::padded(states);
  const Tensor start = zero_floats({1, padded}), weights = zero_floats({padded, padded});
  const double start_shift = exponentiate(saved[start_at], start);
  const double transition_shift = exponentiate(saved[transition_at][0], weights);
  const int64_t rows = shares.back().first_row + std::min(shares.back().tokens, saved[emission_at].size(0));
  saved.insert(saved.end(),
               {weights, empty_floats({rows, padded}), empty_floats({tokens, padded}), empty_floats({tokens})});

  const Tensor transition = packed({floats(weights), padded}, states, padded);
  simd::Chain chain = chain_of(saved, start, transition);
  chain.rarest_transition = std::exp(saved[transition_at].min().item<float>() - transition_shift);
  std::vector<double> totals(saved[rows_at].size(0));
  std::atomic<bool> in_range = true;
  run_parts(std::ssize(shares), [&](int64_t part) {
    if (!simd::chain_forward(narrowed(chain, shares[part]), shares[part].rows, totals.data())) in_range = false;
  });
  TORCH_CHECK_INDEX(in_range, "a row is outside an emission table of ", chain.sentences.table_rows, " rows");
  for (size_t i = 0; i < totals.size(); ++i) {
    const int64_t length = chain.sentences.lengths[i];
    if (length > 0) totals[i] += start_shift;
    if (length > 1) totals[i] += (length - 1) * transition_shift;
  }
  return totals;
}

}  // namespace

std::vector<ChainShare> deal_sentences(const simd::Sentences& sentences, int64_t count, int64_t states) {
  const int64_t* lengths = sentences.lengths;
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [=](int64_t a, int64_t b) { return lengths[a] > lengths[b]; });
  const int64_t work = c10::sum_integers(lengths, lengths + count) * states * std::max<int64_t>(states, 32);
  std::vector<ChainShare> shares(std::min(count, parts_for(work, 1 << 18)));
  for (int64_t rank = 0; rank < count && lengths[order[rank]] > 0; ++rank) {
    ChainShare& share = shares[rank % shares.size()];
    share.sentences.push_back(order[rank]);
    share.tokens += lengths[order[rank]];
  }
  for (size_t i = 1; i < shares.size(); ++i) shares[i].first_token = shares[i - 1].first_token + shares[i - 1].tokens;
  return shares;
}

Tensor chain_log_partition(const Tensor& start, const Tensor& transition, const Tensor& emission, const Tensor& rows,
                           const Tensor& lengths) {
  TORCH_CHECK(start.dim() == 2 &&
                  transition.sizes() == torch::IntArrayRef({start.size(0), start.size(1), start.size(1)}) &&
                  emission.dim() == 2 && emission.size(1) == std::llround(std::pow(start.size(1), start.size(0))),
              "expected start [L, K], transition [L, K, K] and emission [R, K^L], not ", start.sizes(), ", ",
              transition.sizes(), " and ", emission.sizes());
  const bool is_one_chain = start.size(0) == 1 && rows.numel() > 0;
  if (is_one_chain && emission.is_cpu() && emission.scalar_type() == torch::kDouble) {
    const Tensor quick = small_chain(start, transition, emission, rows, lengths);
    return quick.defined() ? quick : chain_in_logs(start, transition, emission, rows, lengths);
  }
  if (!is_one_chain || !fusable(start, transition, emission))
    return plain::chain_log_partition(start, transition, emission, rows, lengths);
  variable_list saved{start, transition, emission.contiguous(), rows.contiguous(), lengths.contiguous()};
  std::vector<Share> shares =
      deal(sentences_of(saved[rows_at], saved[lengths_at], emission.size(0)), rows.size(0), start.size(1));
  const std::vector<double> totals = log_partitions(saved, shares);

  std::vector<int64_t> untrusted;
  for (int64_t sentence = 0; sentence < std::ssize(totals); ++sentence) {
    if (!std::isfinite(totals[sentence])) untrusted.push_back(sentence);
  }
  if (untrusted.size() == totals.size()) {
    saved.resize(weights_at);
    return in_float64(chain_in_logs, saved, rows, lengths);
  }

  Tensor result = empty_floats({rows.size(0)});
  std::copy(totals.begin(), totals.end(), floats(result));
  if (needs_gradient(start, transition, emission)) {
    result = with_derivative(
        result,
        {.inputs = {saved.begin(), saved.begin() + rows_at},
         .kept = {saved.begin() + rows_at, saved.end()},
         .backward = [shares = std::move(shares)](const Backward& pass) { return expected_counts(pass, shares); },
         .twin =
             [](const variable_list& all) {
               return in_float64(plain::chain_log_partition, all, all[rows_at], all[lengths_at]);
             }});
  }
  if (untrusted.empty()) return result;
  const Tensor again = torch::tensor(untrusted);
  return result.index_copy(
      0, again, in_float64(chain_in_logs, saved, rows.index_select(0, again), lengths.index_select(0, again)));
}

}  // namespace lvzoo::kernels
