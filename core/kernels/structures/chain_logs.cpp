// The log-partition of one chain, fused, from logarithms in float64.
#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/core/kernels/structures/chain.h>
#include <lvzoo/core/log_space.h>

#include <atomic>

namespace lvzoo::kernels {
namespace {

// The transitions in the forms that the loops read.
class LogTransitions {
 public:
  explicit LogTransitions(const Tensor& transition) : states_(transition.size(0)) {
    const int64_t padding = simd::padded(states_) - states_;
    const Tensor logs = transition.detach(), shifts = finite_max(logs, 0);
    shifts_ = torch::constant_pad_nd(shifts, {0, padding});
    weights_ = torch::constant_pad_nd((logs - shifts).exp(), {0, padding, 0, padding}).contiguous();
    const auto entries = logs.accessor<double, 2>();
    for (int64_t to = 0; to < states_; ++to) {
      for (int64_t from = 0; from < states_; ++from) {
        if (entries[from][to] != kLogZero) sources_.push_back({from, entries[from][to]});
      }
      first_source_.push_back(std::ssize(sources_));
    }
  }

  const Tensor& weights() const { return weights_; }

  // `saved` holds the arguments of chain_in_logs, and then the predictions.
  simd::LogChain chain(const variable_list& saved) const {
    return {.sentences = sentences_of(saved[3], saved[4], saved[2].size(0)),
            .states = states_,
            .padded_states = simd::padded(states_),
            .start = doubles(saved[0]),
            .emission = doubles(saved[2]),
            .weights = doubles(weights_),
            .shifts = doubles(shifts_),
            .sources = sources_.data(),
            .first_source = first_source_.data(),
            .predicted = doubles(saved[5])};
  }

 private:
  int64_t states_;
  Tensor shifts_, weights_;
  std::vector<simd::LogChain::Source> sources_;
  std::vector<int64_t> first_source_{0};
};

simd::LogChain for_share(simd::LogChain chain, const ChainShare& share) {
  chain.order = share.sentences;
  chain.predicted += share.first_token * chain.states;
  return chain;
}

variable_list counts_from_logs(const Backward& pass, const LogTransitions& transitions,
                               const std::vector<ChainShare>& shares) {
  const simd::LogChain chain = transitions.chain(pass.saved);
  const int64_t parts = std::ssize(shares), states = chain.states, padded = chain.padded_states;
  const Tensor reversed = transitions.weights().t().contiguous(), posteriors = torch::empty_like(pass.saved[5]);
  const Tensor pairs = torch::zeros({2, parts, states, padded}, torch::kDouble);
  const simd::LogChainCounts all{doubles(posteriors), doubles(pairs), doubles(pairs[1])};
  run_parts(parts, [&, upstream = doubles(pass.upstream), backwards = doubles(reversed)](int64_t part) {
    simd::log_chain_backward(for_share(chain, shares[part]), backwards, upstream,
                             {all.posteriors + shares[part].first_token * states,
                              all.scaled_pairs + part * states * padded, all.pairs + part * states * padded});
  });

  const Tensor start = torch::zeros_like(pass.saved[0]), emission = torch::zeros_like(pass.saved[2]);
  for (const ChainShare& share : shares) {
    simd::add_posteriors(for_share(chain, share), all.posteriors + share.first_token * states, doubles(start),
                         doubles(emission));
  }
  const Tensor moves = pairs[0].sum(0) * transitions.weights().narrow(0, 0, states) + pairs[1].sum(0);
  return {start, moves.narrow(1, 0, states).unsqueeze(0), emission};
}

}  // namespace

Tensor chain_in_logs(const Tensor& start, const Tensor& transition, const Tensor& emission, const Tensor& rows,
                     const Tensor& lengths) {
  variable_list saved{start.contiguous(), transition, emission.contiguous(), rows.contiguous(), lengths.contiguous()};
  const int64_t states = start.size(1);
  std::vector<ChainShare> shares =
      deal_sentences(sentences_of(saved[3], saved[4], emission.size(0)), rows.size(0), states);
  saved.push_back(torch::empty({shares.back().first_token + shares.back().tokens, states}, torch::kDouble));
  LogTransitions transitions(transition[0]);
  const simd::LogChain chain = transitions.chain(saved);
  Tensor result = torch::zeros({rows.size(0)}, torch::kDouble);
  std::atomic<bool> in_range = true;
  run_parts(std::ssize(shares), [&, totals = doubles(result)](int64_t part) {
    if (!simd::log_chain_forward(for_share(chain, shares[part]), totals)) in_range = false;
  });
  TORCH_CHECK_INDEX(in_range, "a row is outside an emission table of ", emission.size(0), " rows");
  if (!needs_gradient(start, transition, emission)) return result;
  return with_derivative(result,
                         {.inputs = {saved.begin(), saved.begin() + 3},
                          .kept = {saved.begin() + 3, saved.end()},
                          .backward = [transitions = std::move(transitions), shares = std::move(shares)](
                                          const Backward& pass) { return counts_from_logs(pass, transitions, shares); },
                          .twin =
                              [](const variable_list& all) {
                                return plain::chain_log_partition(all[0], all[1], all[2], all[3], all[4]);
                              }});
}

}  // namespace lvzoo::kernels
